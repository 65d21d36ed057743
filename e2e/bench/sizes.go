package main

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"shoal/e2e/internal/proc"
)

// manyKeysSuite measures GET and SET on ten times the keys of stringsSuite. The
// three servers take 7 GB together, and filling them takes minutes.
func manyKeysSuite(ctx context.Context, r *rig) error {
	return r.measureStrings(ctx, 20_000_000, stringBars{single: atLeast(1), pipelined: atLeast(1), memory: atMost(1)})
}

// largeValuesSuite measures GET and SET of values that take many reads and writes each.
func largeValuesSuite(ctx context.Context, r *rig) error {
	keys := r.flags.Int("keys", 500, "how many keys each server holds")
	size := r.flags.Int("bytes", 1_000_000, "the size of a value")
	requests := r.flags.Int("requests", 2_000, "requests in a run")
	if err := r.parse(); err != nil {
		return err
	}
	servers, err := r.startNodes()
	if err != nil {
		return err
	}
	sized := func(*proc.Server) []string { return []string{"-d", strconv.Itoa(*size)} }
	for _, server := range servers {
		if err := r.apply(ctx, server, load{command: setCommand, keyspace: *keys, sequential: true, requests: *keys, options: sized}); err != nil {
			return err
		}
	}
	results := r.newTable()
	if err := r.measureSpeeds(ctx, results, servers, []speedRow{
		{"GET", atLeast(1), load{command: getCommand, keyspace: *keys, requests: *requests, options: sized}},
		{"SET", atLeast(1), load{command: setCommand, keyspace: *keys, requests: *requests, options: sized}},
	}); err != nil {
		return err
	}
	fmt.Printf("\nRequests per second of server CPU time: %d keys, %d-byte values, %d connections, median of %d.\n\n",
		*keys, *size, connections, r.rounds)
	return results.print(os.Stdout)
}
