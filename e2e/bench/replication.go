package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"shoal/e2e/internal/proc"
)

// quickSync takes the peers' deliberate delay and their detour over the disk out of a full sync.
func quickSync(program proc.Program) []string {
	if program == proc.Shoal {
		return nil
	}
	return []string{"--repl-diskless-sync-delay", "0", "--repl-diskless-load", "on-empty-db"}
}

// syncSuite measures a full sync, from REPLICAOF until the replica's link is up.
// The replica runs on the load generator's core.
func syncSuite(ctx context.Context, r *rig) error {
	keys := r.flags.Int("keys", 4_000_000, "how many keys each master holds")
	if err := r.parse(); err != nil {
		return err
	}
	var masters []*proc.Server
	for _, program := range r.programs {
		master, err := r.start(program, quickSync(program)...)
		if err != nil {
			return err
		}
		if err := r.fillStrings(ctx, master, *keys); err != nil {
			return err
		}
		masters = append(masters, master)
	}
	results := r.newTable()
	r.serverCPU = r.loadCPU
	for round := range r.rounds {
		for turn := range masters {
			master := masters[(round+turn)%len(masters)]
			took, err := r.timeFullSync(master, *keys)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			log.Printf("round %d/%d  %s: %v", round+1, r.rounds, master.Program, took.Round(time.Millisecond))
			results.add("Full sync, seconds", atMost(1), master.Program, took.Seconds())
		}
	}
	fmt.Printf("\nA full sync of %d keys with %d-byte values, median of %d.\n\n", *keys, valueBytes, r.rounds)
	return results.print(os.Stdout)
}

func (r *rig) timeFullSync(master *proc.Server, keys int) (time.Duration, error) {
	replica, err := r.start(master.Program, quickSync(master.Program)...)
	if err != nil {
		return 0, err
	}
	defer replica.Close()
	started := time.Now()
	if _, err := replica.Call("REPLICAOF", master.Host, strconv.Itoa(master.Port)); err != nil {
		return 0, err
	}
	if err := awaitLink(replica); err != nil {
		return 0, err
	}
	took := time.Since(started)
	return took, expectKeys(replica, keys)
}

func awaitLink(replica *proc.Server) error {
	return proc.Poll(10*proc.Patience, func() error {
		reply, err := replica.Call("INFO", "replication")
		if status := reply.Info()["master_link_status"]; err == nil && status != "up" {
			err = fmt.Errorf("the link of %s is %q", replica, status)
		}
		return err
	})
}

// replicatedSuite measures what it costs to wait for a replica. Each program runs a
// shard of two nodes with the append-only file on, both on the server's core. The
// peers reply before their replica has the write; Shoal replies after.
func replicatedSuite(ctx context.Context, r *rig) error {
	keys := r.flags.Int("keys", 500_000, "how many keys are written to")
	requests := r.flags.Int("requests", 150_000, "requests in a run without a pipeline; with one, 8 times as many")
	if err := r.parse(); err != nil {
		return err
	}
	var shards [][2]*proc.Server
	for _, program := range r.programs {
		shard, err := r.startShard(program, r.serverCPU)
		if err != nil {
			return err
		}
		if err := r.fillStrings(ctx, shard[0], *keys); err != nil {
			return err
		}
		shards = append(shards, shard)
	}
	rows := []speedRow{
		{"SET", atLeast(1.2), load{command: setCommand, keyspace: *keys, requests: *requests}},
		{"SET, pipeline 16", atLeast(2), load{command: setCommand, keyspace: *keys, requests: 8 * *requests, pipeline: 16}},
	}
	results := r.newTable()
	for round := range r.rounds {
		for turn := range shards {
			shard := shards[(round+turn)%len(shards)]
			if err := r.measureShard(ctx, results, shard, rows); err != nil {
				return err
			}
			log.Printf("round %d/%d  %s", round+1, r.rounds, shard[0].Program)
		}
	}
	fmt.Printf("\nRequests per second of CPU time of a master and its replica: %d keys, %d-byte values, %d connections, median of %d.\n\n",
		*keys, valueBytes, connections, r.rounds)
	return results.print(os.Stdout)
}

func (r *rig) measureShard(ctx context.Context, results *table, shard [2]*proc.Server, rows []speedRow) error {
	master := shard[0]
	for _, row := range rows {
		if !r.rows.MatchString(row.name) {
			continue
		}
		speed, err := r.perCPUSecond(ctx, row.load, master, shard[1])
		if err != nil {
			return err
		}
		results.add(row.name, row.bar, master.Program, speed)
	}
	latency, err := loneWriteLatency(master)
	results.add("Latency of a lone SET, µs", atMost(0), master.Program, latency)
	return err
}

// startShard starts a master and its replica. Rewrites are off, since their cost
// would fall on whichever run they met.
func (r *rig) startShard(program proc.Program, masterCPU string) (shard [2]*proc.Server, err error) {
	settings := append(quickSync(program), "--appendonly", "yes", "--auto-aof-rewrite-percentage", "0")
	replicaCPU := r.serverCPU
	r.serverCPU = masterCPU
	master, err := r.startNode(program, settings...)
	if r.serverCPU = replicaCPU; err != nil {
		return shard, err
	}
	follow := []string{"REPLICAOF", master.Host, strconv.Itoa(master.Port)}
	if !r.standalone {
		settings = append(settings, "--cluster-enabled", "yes")
	}
	replica, err := r.start(program, settings...)
	if err != nil {
		return shard, err
	}
	if !r.standalone {
		id, err := master.Call("CLUSTER", "MYID")
		if err != nil {
			return shard, err
		}
		if _, err := replica.Call("CLUSTER", "MEET", master.Host, strconv.Itoa(master.Port)); err != nil {
			return shard, err
		}
		follow = []string{"CLUSTER", "REPLICATE", id.Text}
	}
	if err := proc.Poll(proc.Patience, func() error { _, err := replica.Call(follow...); return err }); err != nil {
		return shard, err
	}
	return [2]*proc.Server{master, replica}, awaitLink(replica)
}

// loneWriteLatency returns the median microseconds of a SET on an idle server.
func loneWriteLatency(server *proc.Server) (float64, error) {
	conn, err := server.Dial()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	samples := make([]float64, 2000)
	for i := range samples {
		started := time.Now()
		if _, err := conn.Call("SET", "key:000000000000", "value"); err != nil {
			return 0, err
		}
		samples[i] = float64(time.Since(started)) / float64(time.Microsecond)
	}
	return median(samples), nil
}
