package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
)

// persistenceSuite measures a BGSAVE under overwrites, and loading.
func persistenceSuite(ctx context.Context, r *rig) error {
	keys := r.flags.Int("keys", 4_000_000, "how many keys each server holds")
	if err := r.parse(); err != nil {
		return err
	}
	results := r.newTable()
	for _, part := range []struct {
		rows     string
		settings []string
		measure  func(*proc.Server) error
	}{
		{"BGSAVE, loading the snapshot", nil, func(s *proc.Server) error {
			if err := r.measureSave(ctx, results, s, *keys); err != nil {
				return err
			}
			return measureLoad(results, "Loading the snapshot, s", s, *keys)
		}},
		{"replaying the append-only file", []string{"--appendonly", "yes", "--auto-aof-rewrite-percentage", "0"}, func(s *proc.Server) error {
			return measureLoad(results, "Replaying the append-only file, s", s, *keys)
		}},
	} {
		if !r.rows.MatchString(part.rows) {
			continue
		}
		servers, err := r.startNodes(part.settings...)
		if err != nil {
			return err
		}
		for _, server := range servers {
			if err := r.fillStrings(ctx, server, *keys); err != nil {
				return err
			}
		}
		for round := range r.rounds {
			for turn := range servers {
				server := servers[(round+turn)%len(servers)]
				log.Printf("round %d/%d  %s: %s", round+1, r.rounds, part.rows, server.Program)
				if err := errors.Join(part.measure(server), ctx.Err()); err != nil {
					return fmt.Errorf("%s: %w", server, err)
				}
			}
		}
		r.stopAll()
	}
	fmt.Printf("\n%d keys, %d-byte values; during BGSAVE, %d connections overwrite at pipeline 16; median of %d.\n\n",
		*keys, valueBytes, connections, r.rounds)
	return results.print(os.Stdout)
}

func (r *rig) measureSave(ctx context.Context, results *table, server *proc.Server, keys int) error {
	// A node that has just started refuses commands for a while.
	if err := proc.Poll(proc.Patience, func() error { _, err := server.Call("DEL", "probe"); return err }); err != nil {
		return err
	}
	before, err := familyBytes(server)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	ctx, saved := context.WithCancel(ctx)
	defer saved()
	group.Go(func() error {
		err := r.apply(ctx, server, load{command: setCommand, keyspace: keys, requests: math.MaxInt32, pipeline: 16})
		if ctx.Err() != nil {
			return nil
		}
		return err
	})
	var slowest, took time.Duration
	group.Go(func() (err error) {
		slowest, err = slowestGet(ctx, server)
		return err
	})
	peak := before
	group.Go(func() error {
		defer saved()
		const warmUp, sampleEvery = 500 * time.Millisecond, 100 * time.Millisecond
		time.Sleep(warmUp)
		started := time.Now()
		_, err := server.Call("BGSAVE")
		for saving := true; saving && err == nil; {
			time.Sleep(sampleEvery)
			var now float64
			if now, err = familyBytes(server); err == nil {
				peak = max(peak, now)
				saving, err = isSaving(server)
			}
		}
		took = time.Since(started)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	results.add("BGSAVE: peak memory, × before", atMost(0), server.Program, peak/before)
	results.add("BGSAVE: slowest GET, ms", atMost(1), server.Program, slowest.Seconds()*1000)
	results.add("BGSAVE: length, s", atMost(0), server.Program, took.Seconds())
	return nil
}

func isSaving(server *proc.Server) (bool, error) {
	reply, err := server.Call("INFO", "persistence")
	info := reply.Info()
	if err == nil && info["rdb_last_bgsave_status"] != "ok" {
		err = errors.New("the save failed")
	}
	return info["rdb_bgsave_in_progress"] == "1", err
}

// slowestGet sends a GET each millisecond until ctx is done.
func slowestGet(ctx context.Context, server *proc.Server) (slowest time.Duration, err error) {
	conn, err := server.Dial()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	for i := 0; ctx.Err() == nil && err == nil; i++ {
		sent := time.Now()
		_, err = conn.Call("GET", fmt.Sprintf("key:%012d", i))
		slowest = max(slowest, time.Since(sent))
		time.Sleep(time.Millisecond)
	}
	return slowest, err
}

// familyBytes returns the memory of a server and its children, with each page
// that they share counted once.
func familyBytes(server *proc.Server) (float64, error) {
	children, err := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", server.PID()))
	if err != nil {
		return 0, err
	}
	total, err := proportionalBytes(fmt.Sprint(server.PID()))
	for child := range strings.FieldsSeq(string(children)) {
		bytes, _ := proportionalBytes(child) // It may just have ended.
		total += bytes
	}
	return total, err
}

func proportionalBytes(pid string) (float64, error) {
	rollup, err := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(rollup), "\nPss:")
	var kilobytes float64
	_, err = fmt.Sscan(rest, &kilobytes)
	return kilobytes * 1024, err
}

// measureLoad kills the server, and times it from its start until it has its keys.
func measureLoad(results *table, name string, server *proc.Server, keys int) error {
	server.Kill()
	started := time.Now()
	if err := server.Restart(); err != nil {
		return err
	}
	results.add(name, atMost(1), server.Program, time.Since(started).Seconds())
	return proc.Poll(proc.Patience, func() error { return expectKeys(server, keys) })
}
