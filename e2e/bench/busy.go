package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"shoal/e2e/internal/proc"
)

// busySuite measures what a master's writers feel of KEYS in a loop on its replica.
// KEYS takes a whole core, so the replica has the server's core to itself, and the
// master shares the load generator's.
func busySuite(ctx context.Context, r *rig) error {
	keys := r.flags.Int("keys", 1_000_000, "how many keys the shard holds")
	requests := r.flags.Int("requests", 300_000, "requests in a run")
	if err := r.parse(); err != nil {
		return err
	}
	var shards [][2]*proc.Server
	for _, program := range r.programs {
		shard, err := r.startShard(program, r.loadCPU)
		if err != nil {
			return err
		}
		if err := r.fillStrings(ctx, shard[0], *keys); err != nil {
			return err
		}
		shards = append(shards, shard)
	}
	results, writes := r.newTable(), load{command: setCommand, keyspace: *keys, requests: *requests}
	for round := range r.rounds {
		for turn := range shards {
			shard := shards[(round+turn)%len(shards)]
			program := shard[0].Program
			calm, err := r.writeRate(ctx, shard[0], writes)
			if err != nil {
				return err
			}
			stop := loopKeys(ctx, shard[1])
			busy, err := r.writeRate(ctx, shard[0], writes)
			scans, scanErr := stop()
			if err = cmp.Or(err, scanErr); err != nil {
				return err
			}
			log.Printf("round %d/%d  %s: %.0f and %.0f writes a second, %d KEYS", round+1, r.rounds, program, calm, busy, scans)
			results.add("SET a second", bar{}, program, calm)
			results.add("SET a second, with KEYS on the replica", bar{}, program, busy)
			results.add("Share that is kept", atLeast(0.8), program, busy/calm)
		}
	}
	fmt.Printf("\nA master's writes while KEYS loops on its replica: %d keys, %d connections, median of %d.\n\n", *keys, connections, r.rounds)
	return results.print(os.Stdout)
}

// writeRate starts once the replica has applied all that came before.
func (r *rig) writeRate(ctx context.Context, master *proc.Server, l load) (float64, error) {
	conn, err := master.Dial()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if _, err := conn.Pipeline([][]string{{"SET", "key:000000000000", "value"}, {"WAIT", "1", "0"}}); err != nil {
		return 0, err
	}
	started := time.Now()
	err = r.apply(ctx, master, l)
	return float64(l.requests) / time.Since(started).Seconds(), err
}

// loopKeys runs a KEYS that matches nothing, again and again. stop returns how
// often, and fails if any was refused.
func loopKeys(ctx context.Context, server *proc.Server) (stop func() (int, error)) {
	ctx, cancel := context.WithCancel(ctx)
	done, scans := make(chan error), 0
	go func() {
		var err error
		for ; err == nil && ctx.Err() == nil; scans++ {
			_, err = server.Call("KEYS", "*x*")
		}
		done <- err
	}()
	return func() (int, error) {
		cancel()
		err := <-done
		return scans, err
	}
}
