package main

import (
	"context"
	"fmt"
	"os"
)

// The keys share a slot, so that a cluster node can run the transaction.
const transaction = "MULTI ; SET {t}key:__rand_int__ __data__ ; INCR {t}count:__rand_int__ ; GET {t}key:__rand_int__ ; EXEC"

// transactionsSuite measures MULTI and EXEC around three commands.
func transactionsSuite(ctx context.Context, r *rig) error {
	const keys = 10_000
	requests := r.flags.Int("requests", 100_000, "transactions in a run without a pipeline; with one, twice as many")
	if err := r.parse(); err != nil {
		return err
	}
	servers, err := r.startNodes()
	if err != nil {
		return err
	}
	results := r.newTable()
	if err := r.measureSpeeds(ctx, results, servers, []speedRow{
		{"SET, INCR and GET", atLeast(1), load{command: transaction, keyspace: keys, requests: *requests}},
		{"SET, INCR and GET, pipeline 16", atLeast(1), load{command: transaction, keyspace: keys, requests: 2 * *requests, pipeline: 16}},
	}); err != nil {
		return err
	}
	fmt.Printf("\nTransactions per second of server CPU time: %d connections, median of %d.\n\n", connections, r.rounds)
	return results.print(os.Stdout)
}
