package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"

	"shoal/e2e/internal/proc"
)

// recording matches the functions that count and time commands and sample their keys.
const recording = `^shoal/internal/observe/activity\.|^shoal/internal/engine\.\(\*(Worker|Request)\)\.(beginMeasuring|clock|timed|timeLate|sampleKeys|large)$`

// troubleSuite measures what it costs to find hot and big keys. Recording cannot be
// turned off, and two runs differ by more than it costs, so a CPU profile gives its share.
func troubleSuite(ctx context.Context, r *rig) error {
	keys := r.flags.Int("keys", million, "how many keys the server holds")
	seconds := r.flags.Int("seconds", 4, "the length of each profile")
	r.rounds = 3
	if err := r.parse(); err != nil {
		return err
	}
	r.programs = []proc.Program{proc.Shoal}
	ports, err := proc.ReservePorts(1)
	if err != nil {
		return err
	}
	defer ports.Release()
	httpPort := strconv.Itoa(ports.First)
	server, err := r.startNode(proc.Shoal, "--http-port", httpPort, "--http-pprof", "yes")
	if err != nil {
		return err
	}
	if err := r.fillStrings(ctx, server, *keys); err != nil {
		return err
	}
	results, profile := r.newTable(), fmt.Sprintf("http://%s:%s/debug/pprof/profile?seconds=%d", server.Host, httpPort, *seconds)
	small := bar{ceiling: 2, lowerIsBetter: true, absolute: true}
	for range r.rounds {
		for _, row := range []speedRow{
			{"Recording: GET, % of CPU", small, load{command: getCommand}},
			{"Recording: GET, pipeline 16, % of CPU", small, load{command: getCommand, pipeline: 16}},
			{"Recording: SET, pipeline 16, % of CPU", small, load{command: setCommand, pipeline: 16}},
		} {
			if !r.rows.MatchString(row.name) {
				continue
			}
			row.load.keyspace, row.load.requests = *keys, math.MaxInt32
			if err := during(ctx, func() error {
				share, err := shareOfProfile(ctx, profile, recording)
				results.add(row.name, row.bar, proc.Shoal, share)
				return err
			}, func(ctx context.Context) error {
				if err := r.apply(ctx, server, row.load); ctx.Err() == nil {
					return err
				}
				return nil
			}); err != nil {
				return err
			}
		}
		if err := r.measureBigKeyScan(ctx, results, server); err != nil {
			return err
		}
	}
	fmt.Printf("\n%d keys, %d connections, median of %d.\n\n", *keys, connections, r.rounds)
	return results.print(os.Stdout)
}

func (r *rig) measureBigKeyScan(ctx context.Context, results *table, server *proc.Server) error {
	const name = "Scan for big keys"
	if !r.rows.MatchString(name) {
		return nil
	}
	var took time.Duration
	err := during(ctx, func() error {
		started := time.Now()
		_, err := server.Call("TOPKEYS", "SCAN")
		took = time.Since(started)
		return err
	}, func(ctx context.Context) error {
		slowest, err := slowestGet(ctx, server)
		results.add(name+", slowest GET, ms", bar{ceiling: noStall, lowerIsBetter: true, absolute: true}, proc.Shoal, 1000*slowest.Seconds())
		return err
	})
	results.add(name+", s", atMost(0), proc.Shoal, took.Seconds())
	return err
}

// shareOfProfile fetches a CPU profile, and returns the percentage that lies in or below the matching functions.
func shareOfProfile(ctx context.Context, url, functions string) (float64, error) {
	saved, err := os.MkdirTemp("", "shoal-profile")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(saved)
	pprof := exec.CommandContext(ctx, "go", "tool", "pprof", "-top", "-nodefraction=0", "-focus="+functions, url)
	pprof.Env = append(os.Environ(), "PPROF_TMPDIR="+saved)
	out, err := pprof.CombinedOutput()
	share := regexp.MustCompile(`accounting for \S+, ([\d.]+)% of [1-9]`).FindSubmatch(out)
	if err != nil || share == nil {
		return 0, errors.Join(fmt.Errorf("go tool pprof gave no share: %.500s", out), err)
	}
	return strconv.ParseFloat(string(share[1]), 64)
}
