package resize

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/traffic"
)

// Each client has so many writers, which pause for pace after each write. Every
// write is an INCR of a new key, so one that ran twice shows as well as a lost one.
const (
	writerCount = 4
	pace        = 2 * time.Millisecond
	// lastWrites is how many more writes each writer makes once it is told to
	// finish, so that it meets whatever the client still believes of the old nodes.
	lastWrites = 100
)

type goRedis struct {
	client    *redis.ClusterClient
	cancel    context.CancelFunc
	finishing atomic.Bool
	running   sync.WaitGroup
	felt      [writerCount]traffic.Felt
	acked     [writerCount][]string
}

func startGoRedis(ctx context.Context, seed string) (*goRedis, error) {
	g := &goRedis{client: redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{seed}})}
	if err := g.client.Ping(ctx).Err(); err != nil {
		return nil, errors.Join(err, g.client.Close())
	}
	ctx, g.cancel = context.WithCancel(ctx)
	for writer := range writerCount {
		g.running.Go(func() { g.write(ctx, writer) })
	}
	return g, nil
}

func (g *goRedis) write(ctx context.Context, writer int) {
	for n, left := 0, lastWrites; left > 0 && ctx.Err() == nil; n++ {
		key, sent := fmt.Sprintf("go-redis:%d:%d", writer, n), time.Now()
		err := g.client.Incr(ctx, key).Err()
		if g.felt[writer].Record(sent, err); err == nil {
			g.acked[writer] = append(g.acked[writer], key)
		}
		if g.finishing.Load() {
			left--
		}
		time.Sleep(pace)
	}
}

func (g *goRedis) finish(ctx context.Context) (total traffic.Felt, err error) {
	g.finishing.Store(true)
	g.running.Wait()
	for writer, keys := range g.acked {
		total.Add(g.felt[writer])
		pipeline := g.client.Pipeline()
		var reads []*redis.StringCmd
		for _, key := range keys {
			reads = append(reads, pipeline.Get(ctx, key))
		}
		if _, err := pipeline.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
			return total, fmt.Errorf("go-redis reads back: %w", err)
		}
		for _, read := range reads {
			if read.Val() != "1" {
				total.Lost++
			}
		}
	}
	return total, nil
}

func (g *goRedis) close() {
	g.cancel()
	g.running.Wait()
	_ = g.client.Close()
}
