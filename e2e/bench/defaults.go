package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// defaultPersistence undoes what rig.start turns off. The peers get the append-only file too.
var defaultPersistence = []string{"--appendonly", "yes", "--save", "3600 1 300 100 60 10000"}

// dataSet is some loads, and what the servers hold for them.
type dataSet struct {
	fill  load
	fsync string
	rows  []speedRow
}

func withOptions(options ...string) func(*proc.Server) []string {
	return func(*proc.Server) []string { return options }
}

func defaultLoads(requests int) []dataSet {
	const keys, tagged, hashes = 500_000, "{one}:__rand_int__", 30_000
	return []dataSet{
		{fill: filling(setCommand, keys, valueBytes), rows: []speedRow{
			{"GET", atLeast(1), load{command: getCommand, keyspace: keys, requests: requests}},
			{"SET", atLeast(1), load{command: setCommand, keyspace: keys, requests: requests}},
			{"GET, pipeline 16", atLeast(1.5), load{command: getCommand, keyspace: keys, requests: 8 * requests, pipeline: 16}},
			{"SET, pipeline 16", atLeast(1.5), load{command: setCommand, keyspace: keys, requests: 8 * requests, pipeline: 16}},
			{"SET, 30 a second", atLeast(0), load{command: setCommand, keyspace: keys, requests: 30, options: withOptions("-c", "1", "--rps", "30")}},
			{"SET from 1,500 connections", atLeast(1.1), load{command: setCommand, keyspace: keys, requests: 2 * requests, options: withOptions("-c", "1500")}},
		}},
		{fill: filling(setCommand, keys/10, valueBytes), fsync: "always", rows: []speedRow{
			{"SET with appendfsync always", atLeast(1), load{command: setCommand, keyspace: keys / 10, requests: requests / 2}},
		}},
		{fill: filling("SET "+tagged+" __data__", keys/5, valueBytes), rows: []speedRow{
			{"MGET of 20 keys, pipeline 8", atLeast(1.2), load{command: "MGET" + strings.Repeat(" "+tagged, 20), keyspace: keys / 5, requests: requests, pipeline: 8}},
		}},
		{fill: filling("HSET key:__rand_int__ name __data__ mail __data__", hashes, 16), rows: []speedRow{
			{"HSET over 30,000 hashes, pipeline 16", atLeast(1.5), load{command: "HSET key:__rand_int__ field:__rand_int__ __data__", keyspace: hashes, requests: 4 * requests, pipeline: 16}},
		}},
		{fill: filling(setCommand, 20_000, 4096), rows: []speedRow{
			{"SET of 4 kB, pipeline 4", atLeast(1.1), load{command: setCommand, keyspace: 20_000, requests: requests, pipeline: 4, options: withOptions("-d", "4096")}},
		}},
		{fill: load{command: setCommand, keyspace: 200, sequential: true, requests: 200, options: withOptions("-d", "1000000")}, rows: []speedRow{
			{"GET of 1 MB", atLeast(1), load{command: getCommand, keyspace: 200, requests: requests / 50}},
			{"SET of 1 MB", atLeast(1), load{command: setCommand, keyspace: 200, requests: requests / 200, options: withOptions("-d", "1000000")}},
		}},
	}
}

// defaultsSuite measures common loads on servers that log, rewrite and save as Shoal does by default.
func defaultsSuite(ctx context.Context, r *rig) error {
	requests := r.flags.Int("requests", 50_000, "requests in a run of GET; the other rows are in proportion")
	if err := r.parse(); err != nil {
		return err
	}
	servers, err := r.startNodes(defaultPersistence...)
	if err != nil {
		return err
	}
	results := r.newTable()
	r.saving = true
	for _, set := range defaultLoads(*requests) {
		if err := r.measureDataSet(ctx, results, servers, set); err != nil {
			return err
		}
	}
	fmt.Printf("\nRequests per second of server CPU time, with the append-only file on: %d connections, median of %d.\n\n", connections, r.rounds)
	return results.print(os.Stdout)
}

func (r *rig) measureDataSet(ctx context.Context, results *table, servers []*proc.Server, set dataSet) error {
	wanted := false
	for _, row := range set.rows {
		wanted = wanted || r.rows.MatchString(row.name)
	}
	for _, server := range servers {
		if !wanted {
			return nil
		}
		if err := cmp.Or(empty(server), r.apply(ctx, server, set.fill), awaitSaves(server)); err != nil {
			return err
		}
		if _, err := server.Call("CONFIG", "SET", "appendfsync", cmp.Or(set.fsync, "everysec")); err != nil {
			return err
		}
	}
	return r.measureSpeeds(ctx, results, servers, set.rows)
}

// empty deletes a server's keys, and rewrites its append-only file.
func empty(server *proc.Server) error {
	for _, command := range [][]string{{"CONFIG", "SET", "appendfsync", "everysec"}, {"FLUSHALL", "SYNC"}, {"BGREWRITEAOF"}} {
		if _, err := server.Call(command...); err != nil {
			return err
		} else if err := awaitSaves(server); err != nil {
			return err
		}
	}
	return nil
}

// awaitSaves waits for any snapshot or rewrite to end. A child's CPU time counts only then.
func awaitSaves(server *proc.Server) error {
	return proc.Poll(proc.Patience, func() error {
		reply, err := server.Call("INFO", "persistence")
		for _, field := range []string{"rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled"} {
			if err == nil && reply.Info()[field] == "1" {
				err = errors.New(field)
			}
		}
		return err
	})
}

// hugeValueSuite measures what one very large SET does to another client's small ones.
func hugeValueSuite(ctx context.Context, r *rig) error {
	size := r.flags.Int("bytes", 200_000_000, "the size of the value")
	if err := r.parse(); err != nil {
		return err
	}
	r.serverCPU += "," + r.loadCPU // for two event loops
	request, results := wire.AppendCommand(nil, "SET", "huge", strings.Repeat("v", *size)), r.newTable()
	for _, appendOnly := range []string{"yes", "no"} {
		servers, err := r.startNodes("--appendonly", appendOnly, "--auto-aof-rewrite-percentage", "0")
		if err != nil {
			return err
		}
		for turn := range r.rounds * len(servers) {
			server := servers[turn%len(servers)]
			if err := measureBesideHuge(ctx, results, "appendonly "+appendOnly, server, request); err != nil {
				return fmt.Errorf("%s: %w", server, err)
			}
		}
		r.stopAll()
	}
	fmt.Printf("\nThe slowest SET of another client during one of %d MB, in milliseconds: median of %d.\n\n", *size/1e6, r.rounds)
	return results.print(os.Stdout)
}

func measureBesideHuge(ctx context.Context, results *table, name string, server *proc.Server, request []byte) error {
	// Connections go to the loops in turn, so one of these shares the large request's loop.
	var conns [3]*wire.Conn
	for i := range conns {
		var err error
		if conns[i], err = server.Dial(); err != nil {
			return err
		}
		defer conns[i].Close()
	}
	var slowest time.Duration
	err := during(ctx, func() error {
		if err := conns[0].SendRaw(request); err != nil {
			return err
		}
		reply, err := conns[0].Receive()
		return cmp.Or(err, reply.Err())
	}, func(ctx context.Context) (err error) {
		for i := 0; ctx.Err() == nil && err == nil; i++ {
			sent := time.Now()
			_, err = conns[1+i%2].Call("SET", "small", strconv.Itoa(i))
			slowest = max(slowest, time.Since(sent))
			time.Sleep(time.Millisecond)
		}
		return err
	})
	results.add(name, within(20), server.Program, 1000*slowest.Seconds())
	return err
}
