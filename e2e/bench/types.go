package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"shoal/e2e/internal/proc"
)

// collection is a data type, as the benchmarks fill it.
type collection struct {
	name string
	// add is a command that adds one element to the key KEY, and count one that counts them.
	add, count string
}

// An element is 16 bytes, and so is a value.
var collections = []collection{
	{"hash", "HSET KEY elt:__rand_int__ val:__rand_int__", "HLEN"},
	{"list", "RPUSH KEY elt:__rand_int__", "LLEN"},
	{"set", "SADD KEY elt:__rand_int__", "SCARD"},
	{"sorted set", "ZADD KEY __rand_int__ elt:__rand_int__", "ZCARD"},
	{"stream", "XADD KEY * field val:__rand_int__", "XLEN"},
}

// fill gives keys of the type, named NAME:0 and up, size elements each. Element i
// has the twelve digits that __rand_int__ gives for i.
func (c collection) fill(server *proc.Server, name string, keys, size int) error {
	const batch = 1000
	conn, err := server.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	template := strings.Fields(c.add)
	var commands [][]string
	for i := range keys * size {
		command := []string{template[0], name + ":" + strconv.Itoa(i/size)}
		digits := fmt.Sprintf("%012d", i%size)
		for _, word := range template[2:] {
			command = append(command, strings.Replace(word, "__rand_int__", digits, 1))
		}
		if commands = append(commands, command); len(commands) < batch && i+1 < keys*size {
			continue
		}
		replies, err := conn.Pipeline(commands)
		if err == nil {
			err = replies[0].Err()
		}
		if err != nil {
			return fmt.Errorf("%s on %s: %w", c.add, server, err)
		}
		commands = commands[:0]
	}
	reply, err := conn.Call(c.count, name+":0")
	if held, _ := reply.Int(); err == nil && held != int64(size) {
		err = fmt.Errorf("a %s on %s holds %d elements, not %d", c.name, server, held, size)
	}
	return err
}

// typeRow is a load on one collection, which is named KEY in its command.
type typeRow struct {
	of      int // an index into collections
	name    string
	command string
	// slower divides the number of requests, for a command with a long reply.
	slower int
	bar    bar
}

const hashes, lists, sets, sortedSets, streams = 0, 1, 2, 3, 4

var typeSpeeds = []typeRow{
	{hashes, "HSET", collections[hashes].add, 1, atLeast(1.2)},
	{hashes, "HGET", "HGET KEY elt:__rand_int__", 1, atLeast(1.2)},
	{lists, "LPUSH", "LPUSH KEY elt:__rand_int__", 1, atLeast(1.2)},
	{lists, "RPOP", "RPOP KEY", 1, atLeast(1.2)},
	{lists, "LRANGE 100", "LRANGE KEY 0 99", 10, atLeast(1)},
	{sets, "SADD", collections[sets].add, 1, atLeast(1.2)},
	{sortedSets, "ZADD", collections[sortedSets].add, 1, atLeast(1.2)},
	{sortedSets, "ZRANGE 100", "ZRANGE KEY 0 99", 10, atLeast(1)},
	{streams, "XADD", collections[streams].add, 1, atLeast(1)},
}

// typesSuite measures the speed, the memory and the complexity of collections.
func typesSuite(ctx context.Context, r *rig) error {
	size := r.flags.Int("size", 100_000, "elements in the collection that speed is measured on")
	requests := r.flags.Int("requests", 800_000, "requests in a run")
	if err := r.parse(); err != nil {
		return err
	}
	results := r.newTable()
	for _, row := range typeSpeeds {
		if err := r.measureType(ctx, results, row, *size, *requests); err != nil {
			return err
		}
	}
	for _, c := range collections {
		if err := r.measureMemory(ctx, results, c, 200_000, 10, atMost(1)); err != nil {
			return err
		}
		if err := r.measureMemory(ctx, results, c, 1, 1_000_000, atMost(1.25)); err != nil {
			return err
		}
	}
	fmt.Printf("\nRequests per second of server CPU time, on %d elements of 16 bytes: pipeline 16, %d connections, median of %d.\n"+
		"Memory is the growth of the resident size, in bytes an element.\n\n", *size, connections, r.rounds)
	if err := results.print(os.Stdout); err != nil {
		return err
	}
	return r.measureGrowth(ctx, *size, *requests)
}

// measureType measures one command, on fresh servers.
func (r *rig) measureType(ctx context.Context, results *table, row typeRow, size, requests int) error {
	if !r.rows.MatchString(row.name) {
		return nil
	}
	defer r.stopAll()
	servers, err := r.startNodes()
	if err != nil {
		return err
	}
	// Pops must never find the list empty, and half of the first additions are new.
	filled := size
	switch row.name {
	case "RPOP":
		filled += (requests + 16*connections) * r.rounds
	case "HSET", "SADD", "ZADD":
		filled /= 2
	}
	for _, server := range servers {
		if err := collections[row.of].fill(server, "key", 1, filled); err != nil {
			return err
		}
	}
	l := load{command: strings.ReplaceAll(row.command, "KEY", "key:0"), keyspace: size, requests: requests / row.slower, pipeline: 16}
	return r.measureSpeeds(ctx, results, servers, []speedRow{{row.name, row.bar, l}})
}

// measureMemory fills a fresh server of each program with keys of one size.
func (r *rig) measureMemory(ctx context.Context, results *table, c collection, keys, size int, b bar) error {
	name := fmt.Sprintf("Memory, %s, %d of %d", c.name, keys, size)
	if !r.rows.MatchString(name) {
		return nil
	}
	defer r.stopAll()
	servers, err := r.startNodes()
	if err != nil {
		return err
	}
	for _, server := range servers {
		empty, err := residentBytes(server)
		if err != nil {
			return err
		}
		if err := errors.Join(ctx.Err(), c.fill(server, "key", keys, size)); err != nil {
			return err
		}
		full, err := residentBytes(server)
		if err != nil {
			return err
		}
		results.add(name, b, server.Program, (full-empty)/float64(keys*size))
	}
	return nil
}
