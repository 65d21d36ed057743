package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
)

const (
	shrinkKeys, shrinkBatch, shrinkValue = 1_000_000, 1000, 400
	shrinkMemory                         = "8mb"
	// shrinkPace lets a cache turn over in several ticks of the clock of accesses, which counts seconds.
	shrinkPace = 40 * time.Millisecond
	// The rate is counted over about as many reads as the cache has keys, so before it could warm up again.
	shrinkWarming, shrinkCounted = 500, 50
	// shrinkBar is in percentage points.
	shrinkBar = 2.0
)

// shrinkSuite compares a full cache that has just lost one master of four with one that always had three.
func shrinkSuite(ctx context.Context, r *rig) error {
	if err := r.parse(); err != nil {
		return err
	}
	header := []string{"Hit rate, %", "Four masters", "Three, just after remove-node", "Three, warm", "bar", ""}
	lines := [][]string{header, slices.Repeat([]string{"---"}, len(header))}
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu"} {
		if !r.rows.MatchString(policy) {
			continue
		}
		settings := r.settingsFor(proc.Shoal, []string{
			"--save", "", "--appendonly", "no", "--cluster-node-timeout", "15000", "--maxmemory", shrinkMemory, "--maxmemory-policy", policy,
		})
		rates, err := measureShrink(ctx, settings)
		if err != nil {
			return fmt.Errorf("%s: %w", policy, err)
		}
		line := []string{policy}
		for _, rate := range rates {
			line = append(line, fmt.Sprintf("%.1f", rate))
		}
		verdict := within(shrinkBar).judge(rates[2]-rates[1], []float64{1})
		lines = append(lines, append(line, verdict[1]+" points less", verdict[2]))
	}
	fmt.Printf("\nZipf reads of %d keys, each miss followed by a SET of %d bytes, on masters with a maxmemory of %s. Each rate is over the same %d reads.\n\n",
		shrinkKeys, shrinkValue, shrinkMemory, shrinkCounted*shrinkBatch)
	return printAligned(os.Stdout, lines)
}

// measureShrink sends the same reads to three clusters in step, so that a busy machine slows all
// alike: one of four masters, one of four that loses one after the warming, and one of three.
func measureShrink(ctx context.Context, settings []string) (rates [3]float64, err error) {
	var clients [3]*redis.ClusterClient
	var leaver string
	for i, masters := range []int{4, 4, 3} {
		c, err := clusters.Start(clusters.Options{Masters: masters, Args: settings})
		if err != nil {
			return rates, err
		}
		defer c.Close()
		clients[i] = redis.NewClusterClient(&redis.ClusterOptions{Addrs: c.Addrs(), ReadTimeout: proc.Patience})
		defer clients[i].Close()
		if i == 1 {
			leaver = c.Nodes[3].Addr()
		}
	}
	zipf, keys := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, shrinkKeys), make([]string, shrinkBatch)
	for n := range shrinkWarming + shrinkCounted {
		if n == shrinkWarming {
			if err := removeNode(ctx, leaver); err != nil {
				return rates, err
			}
		}
		for i := range keys {
			keys[i] = fmt.Sprintf("key:%07d", zipf.Uint64())
		}
		next := time.Now().Add(shrinkPace)
		for i, client := range clients {
			hits, err := readThrough(ctx, client, keys)
			if err != nil {
				return rates, err
			}
			if n >= shrinkWarming {
				rates[i] += 100 * float64(hits) / (shrinkCounted * shrinkBatch)
			}
		}
		time.Sleep(time.Until(next))
	}
	return rates, nil
}

func removeNode(ctx context.Context, address string) error {
	shoal, err := proc.Shoal.Path()
	if err != nil {
		return err
	}
	if out, err := exec.CommandContext(ctx, shoal, "cluster", "remove-node", address).CombinedOutput(); err != nil {
		return fmt.Errorf("remove-node: %w: %s", err, out)
	}
	return nil
}

// readThrough reads keys, and stores those that it misses.
func readThrough(ctx context.Context, client *redis.ClusterClient, keys []string) (hits int, err error) {
	reads, fills, value := client.Pipeline(), client.Pipeline(), strings.Repeat("x", shrinkValue)
	for _, key := range keys {
		reads.Get(ctx, key)
	}
	replies, _ := reads.Exec(ctx) // a miss is an error too
	for i, reply := range replies {
		switch err := reply.Err(); {
		case err == nil:
			hits++
		case errors.Is(err, redis.Nil):
			fills.Set(ctx, keys[i], value, 0)
		default:
			return 0, err
		}
	}
	_, err = fills.Exec(ctx)
	return hits, err
}
