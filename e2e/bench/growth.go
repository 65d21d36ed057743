package main

import (
	"context"
	"fmt"
	"os"
	"strings"
)

// growthRows are commands that Redis documents as taking constant or logarithmic
// time, or time that follows only their reply. None changes a collection's size
// much. SIZE stands for that, and MIDDLE for half of it.
var growthRows = []struct {
	of      int
	command string
}{
	{hashes, "HSET KEY elt:__rand_int__ other"},
	{hashes, "HGET KEY elt:__rand_int__"},
	{hashes, "HRANDFIELD KEY 5"},
	{hashes, "HSCAN KEY __rand_int__"},
	{lists, "LMOVE KEY KEY LEFT RIGHT"},
	{lists, "LRANGE KEY -5 -1"},
	{lists, "LTRIM KEY 0 -1"},
	{sets, "SADD KEY elt:__rand_int__"},
	{sets, "SRANDMEMBER KEY 5"},
	{sets, "SINTERCARD 2 KEY KEY LIMIT 5"},
	{sets, "SSCAN KEY __rand_int__"},
	{sortedSets, "ZADD KEY __rand_int__ elt:__rand_int__"},
	{sortedSets, "ZRANK KEY elt:__rand_int__"},
	{sortedSets, "ZCOUNT KEY __rand_int__ +inf"},
	{sortedSets, "ZRANGE KEY MIDDLE MIDDLE"},
	{sortedSets, "ZRANDMEMBER KEY 5"},
	{streams, "XADD KEY MAXLEN SIZE * field val:__rand_int__"},
	{streams, "XREVRANGE KEY + - COUNT 5"},
}

// measureGrowth compares each command's cost on a collection with that on one a
// tenth of the size.
func (r *rig) measureGrowth(ctx context.Context, size, requests int) error {
	results := r.newTable()
	for of, c := range collections {
		var commands []string
		for _, row := range growthRows {
			if row.of == of && r.rows.MatchString(growthName(row.command)) {
				commands = append(commands, row.command)
			}
		}
		if err := r.measureGrowthOf(ctx, results, c, commands, [2]int{size / 10, size}, requests/4); err != nil {
			return err
		}
	}
	if len(results.rows) == 0 {
		return nil
	}
	fmt.Printf("\nCPU time on %d elements, as a multiple of that on %d. A command that passes over all would be near 10.\n\n", size, size/10)
	return results.print(os.Stdout)
}

func growthName(command string) string { return "Tenfold, " + strings.Fields(command)[0] }

func (r *rig) measureGrowthOf(ctx context.Context, results *table, c collection, commands []string, sizes [2]int, requests int) error {
	if len(commands) == 0 {
		return nil
	}
	defer r.stopAll()
	servers, err := r.startNodes()
	if err != nil {
		return err
	}
	for _, server := range servers {
		for _, size := range sizes {
			if err := c.fill(server, fmt.Sprint(size), 1, size); err != nil {
				return err
			}
		}
		for _, command := range commands {
			var speeds [2]float64
			for i, size := range sizes {
				words := strings.NewReplacer("KEY", fmt.Sprint(size, ":0"), "MIDDLE", fmt.Sprint(size/2), "SIZE", fmt.Sprint(size))
				l := load{command: words.Replace(command), keyspace: size, requests: requests, pipeline: 16}
				if speeds[i], err = r.perCPUSecond(ctx, l, server); err != nil {
					return err
				}
			}
			results.add(growthName(command), atMost(0), server.Program, speeds[0]/speeds[1])
		}
	}
	return nil
}
