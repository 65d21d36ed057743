package main

import (
	"context"
	"fmt"
	"os"

	"shoal/e2e/internal/proc"
)

// A key is 16 bytes.
const (
	getCommand = "GET key:__rand_int__"
	setCommand = "SET key:__rand_int__ __data__"
)

// stringsSuite measures GET and SET on a filled node, and what its keys cost in memory.
func stringsSuite(ctx context.Context, r *rig) error {
	return r.measureStrings(ctx, 2_000_000, stringBars{single: atLeast(1.5), pipelined: atLeast(2), memory: atMost(0.85)})
}

type stringBars struct{ single, pipelined, memory bar }

func (r *rig) measureStrings(ctx context.Context, usualKeys int, bars stringBars) error {
	keys := r.flags.Int("keys", usualKeys, "how many keys each server holds")
	requests := r.flags.Int("requests", 150_000, "requests in a run without a pipeline; with one, 8 times as many")
	if err := r.parse(); err != nil {
		return err
	}
	servers, err := r.startNodes()
	if err != nil {
		return err
	}
	empty := map[*proc.Server]float64{}
	for _, server := range servers {
		if empty[server], err = residentBytes(server); err != nil {
			return err
		}
		if err := r.fillStrings(ctx, server, *keys); err != nil {
			return err
		}
	}

	results := r.newTable()
	if err := r.measureSpeeds(ctx, results, servers, []speedRow{
		{"GET", bars.single, load{command: getCommand, keyspace: *keys, requests: *requests}},
		{"SET", bars.single, load{command: setCommand, keyspace: *keys, requests: *requests}},
		{"GET, pipeline 16", bars.pipelined, load{command: getCommand, keyspace: *keys, requests: 8 * *requests, pipeline: 16}},
		{"SET, pipeline 16", bars.pipelined, load{command: setCommand, keyspace: *keys, requests: 8 * *requests, pipeline: 16}},
	}); err != nil {
		return err
	}
	// Memory is read last, so that it counts what overwrites leave behind.
	for _, server := range servers {
		full, err := residentBytes(server)
		if err != nil {
			return err
		}
		results.add("Resident bytes a key", bars.memory, server.Program, (full-empty[server])/float64(*keys))
		results.add("Resident MB when empty", atMost(0), server.Program, empty[server]/1e6)
	}
	fmt.Printf("\nRequests per second of server CPU time: %d keys, %d-byte values, %d connections, median of %d.\n\n",
		*keys, valueBytes, connections, r.rounds)
	return results.print(os.Stdout)
}

// fillStrings gives an empty server exactly count keys, those that getCommand asks for.
func (r *rig) fillStrings(ctx context.Context, server *proc.Server, count int) error {
	fill := load{command: setCommand, keyspace: count, sequential: true, requests: count, pipeline: 16}
	if err := r.apply(ctx, server, fill); err != nil {
		return err
	}
	return expectKeys(server, count)
}

func expectKeys(server *proc.Server, count int) error {
	size, err := server.Call("DBSIZE")
	if held, _ := size.Int(); err == nil && held != int64(count) {
		err = fmt.Errorf("%s holds %d keys, not %d", server, held, count)
	}
	return err
}
