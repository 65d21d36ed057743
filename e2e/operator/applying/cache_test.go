package applying_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

const (
	maxMemory = 4 << 20
	hotKeys   = 200
)

func TestAFullCacheGrowsAndShrinksWithNoClientError(t *testing.T) {
	t.Parallel()
	// The count of a hot key does not decay.
	c := rig.Empty(t, rig.Options{Args: []string{
		"--maxmemory", strconv.Itoa(maxMemory), "--maxmemory-policy", "allkeys-lfu", "--lfu-log-factor", "0", "--lfu-decay-time", "0",
		"--appendonly", "no", "--save", "",
	}})
	nodes := c.MustAdd(t, 10)
	small, large := shape{3, 1, nodes}, shape{5, 1, nodes}
	small.apply(t, 2)

	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: c.Addrs()[:1], ReadTimeout: proc.Patience})
	defer client.Close()
	_, err := client.Pipelined(t.Context(), func(p redis.Pipeliner) error {
		for i := range 20 * hotKeys {
			p.Incr(t.Context(), fmt.Sprint("hot:", i%hotKeys))
		}
		return nil
	})
	rig.Check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var writers errgroup.Group
	writers.Go(func() error { return overfill(ctx, client) })
	defer func() { stop(); _ = writers.Wait() }()
	awaitFull(t, nodes[:6])

	before := nodes[0].MustView(t).String()
	proc.Operate(t, true, "Would move", large.args("--dry-run")...)
	if after := nodes[0].MustView(t).String(); after != before {
		t.Fatalf("a dry run changed\n%sto\n%s", before, after)
	}
	large.apply(t, 2)
	awaitFull(t, nodes)
	proc.Operate(t, true, "Would forget", small.args("--dry-run")...)
	small.apply(t, 1)

	seed, extra := nodes[0].Addr(), nodes[9].Addr()
	proc.Operate(t, true, "is a master", "add-node", extra, seed)
	proc.Operate(t, true, "are on", "move", seed, "--slots", "0-999", "--to", extra)
	proc.Operate(t, true, "are balanced", "rebalance", seed)
	proc.Operate(t, true, "has left", "remove-node", extra)

	stop()
	rig.Check(t, writers.Wait())
	for i := range hotKeys {
		if got := client.Get(t.Context(), fmt.Sprint("hot:", i)); got.Val() != "20" {
			t.Fatalf("a hot key was evicted: %v", got)
		}
	}
}

// overfill writes new keys until ctx ends, and returns the first error.
func overfill(ctx context.Context, client *redis.ClusterClient) error {
	value, whole := strings.Repeat("x", 2000), context.WithoutCancel(ctx)
	for n := 0; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		pipe := client.Pipeline()
		for range 50 {
			n++
			pipe.Set(whole, fmt.Sprint("cold:", n), value, 0)
		}
		if _, err := pipe.Exec(whole); err != nil {
			return fmt.Errorf("a client got: %w", err)
		}
	}
	return nil
}

func awaitFull(t *testing.T, nodes []*rig.Node) {
	t.Helper()
	for _, n := range nodes {
		proc.Eventually(t, n.String()+" is full", func() error {
			if used, _ := strconv.Atoi(n.Must(t, "INFO", "memory").Info()["used_memory"]); used < maxMemory/10*9 {
				return fmt.Errorf("it uses %d bytes", used)
			}
			return nil
		})
	}
}
