package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"shoal/e2e/internal/proc"
)

// latencySuite measures the slowest requests at half of what the better peer can serve.
func latencySuite(ctx context.Context, r *rig) error {
	keys := r.flags.Int("keys", 2_000_000, "how many keys each server holds")
	length := r.flags.Duration("duration", 2*time.Second, "the length of a run")
	rate := r.flags.Float64("rate", 0, "requests a second (default half of the better peer's peak)")
	if err := r.parse(); err != nil {
		return err
	}
	servers, err := r.startNodes()
	if err != nil {
		return err
	}
	for _, server := range servers {
		if err := r.fillStrings(ctx, server, *keys); err != nil {
			return err
		}
	}
	value := strings.Repeat("v", valueBytes)
	results := r.newTable()
	for _, row := range []struct {
		name, command string
		paced         pacedLoad
	}{
		{"GET", getCommand, pacedLoad{args: []string{"GET", pacedKey}, replySize: len(fmt.Sprintf("$%d\r\n%s\r\n", valueBytes, value))}},
		{"SET", setCommand, pacedLoad{args: []string{"SET", pacedKey, value}, replySize: len("+OK\r\n")}},
	} {
		if !r.rows.MatchString(row.name) {
			continue
		}
		if row.paced.rate = *rate; *rate == 0 {
			peak, err := r.peersPeak(ctx, servers, load{command: row.command, keyspace: *keys, requests: 100_000})
			if err != nil {
				return err
			}
			row.paced.rate = peak / 2
		}
		row.paced.keyspace, row.paced.length = *keys, *length
		name := fmt.Sprintf("%s at %s a second", row.name, formatFigure(row.paced.rate))
		for round := range r.rounds {
			for turn := range servers {
				server := servers[(round+turn)%len(servers)]
				waits, err := row.paced.apply(server, r.loadCPU)
				if err = cmp.Or(ctx.Err(), err); err != nil {
					return fmt.Errorf("%s on %s: %w", name, server, err)
				}
				slices.Sort(waits)
				results.add(name+", median", atMost(0), server.Program, microsAt(waits, 0.5))
				results.add(name+", p99", atMost(0), server.Program, microsAt(waits, 0.99))
				results.add(name+", p99.9", atMost(1), server.Program, microsAt(waits, 0.999))
				log.Printf("round %d/%d  %s: %s p99.9 %.0f µs", round+1, r.rounds, name, server.Program, microsAt(waits, 0.999))
			}
		}
	}
	fmt.Printf("\nMicroseconds from when a request was due until its reply: %d keys, %d-byte values, %d connections, median of %d runs of %v.\n\n",
		*keys, valueBytes, connections, r.rounds, *length)
	return results.print(os.Stdout)
}

// peersPeak returns the most requests a second, by the clock, that a peer serves.
func (r *rig) peersPeak(ctx context.Context, servers []*proc.Server, l load) (peak float64, _ error) {
	for _, server := range servers {
		if server.Program == proc.Shoal {
			continue
		}
		started := time.Now()
		if err := r.apply(ctx, server, l); err != nil {
			return 0, err
		}
		peak = max(peak, float64(l.requests)/time.Since(started).Seconds())
	}
	if peak == 0 {
		return 0, fmt.Errorf("%v has no peer to set the rate: give -rate", r.programs)
	}
	return peak, nil
}

// microsAt returns the least of some sorted times that a share of them do not exceed.
func microsAt(sorted []time.Duration, share float64) float64 {
	return float64(sorted[int(math.Ceil(share*float64(len(sorted))))-1]) / float64(time.Microsecond)
}
