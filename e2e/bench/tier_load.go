package main

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// randomText has the bytes of all values, each of which starts anywhere in it.
var randomText = func() string {
	text := make([]byte, megabyte)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text) // it does not fail
	return string(text)
}()

func tierKey(i int) string { return fmt.Sprintf("key:%012d", i) }

func tierSet(i int) []string {
	return []string{"SET", tierKey(i), randomText[rand.N(len(randomText)-tierValueBytes):][:tierValueBytes]}
}

// sendFromMany has some connections send the batches that next gives each, until it gives none.
func sendFromMany(ctx context.Context, server *proc.Server, count int, next func(connection, turn int) [][]string) error {
	var group errgroup.Group
	for connection := range count {
		group.Go(func() error {
			conn, err := wire.DialWithin(server.Addr(), time.Hour)
			if err != nil {
				return err
			}
			defer conn.Close()
			for turn := 0; ctx.Err() == nil; turn++ {
				batch := next(connection, turn)
				if len(batch) == 0 {
					break
				}
				replies, err := conn.Pipeline(batch)
				for i := 0; err == nil && i < len(replies); i++ {
					err = replies[i].Err()
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// fill writes each key once, in an order of its own, so that no segment dies all at once.
func (b *tierBench) fill(ctx context.Context, server *proc.Server) error {
	const senders, batchSize = 4, 50
	order := rand.Perm(b.keys)
	return sendFromMany(ctx, server, senders, func(connection, turn int) (batch [][]string) {
		from := (turn*senders + connection) * batchSize
		for i := from; i < min(from+batchSize, b.keys); i++ {
			batch = append(batch, tierSet(order[i]))
		}
		return batch
	})
}

// zipf sends nine reads to one write, with no pipeline. The ranks are scattered over the keys,
// as in YCSB, so that hot values share no block of a sorted file.
func (b *tierBench) zipf(ctx context.Context, server *proc.Server) error {
	const scatter = 2_654_435_761
	ranks := make([]*rand.Zipf, connections)
	for i := range ranks {
		ranks[i] = rand.NewZipf(rand.New(rand.NewPCG(rand.Uint64(), 0)), 1.01, 1, uint64(b.keys-1))
	}
	return sendFromMany(ctx, server, connections, func(connection, turn int) [][]string {
		switch key := int(ranks[connection].Uint64() * scatter % uint64(b.keys)); {
		case turn*connections+connection >= b.requests:
			return nil
		case rand.N(10) == 0:
			return [][]string{tierSet(key)}
		default:
			return [][]string{{"GET", tierKey(key)}}
		}
	})
}

// trickleColdReads reads any keys, up to 4,000 a second, until ctx ends.
func (b *tierBench) trickleColdReads(ctx context.Context, server *proc.Server) error {
	const readers, period = 8, 2 * time.Millisecond
	started := time.Now()
	return sendFromMany(ctx, server, readers, func(connection, turn int) [][]string {
		time.Sleep(time.Until(started.Add(time.Duration(turn*readers+connection) * period / readers)))
		return [][]string{{"GET", tierKey(rand.N(b.keys))}}
	})
}

// keepUncached drops a directory's files from the page cache, fifty times a second, for a server that has no direct reads.
func keepUncached(ctx context.Context, dir string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // files come and go
				if file, err := os.Open(path); err == nil {
					uncache(file)
					_ = file.Close()
				}
				return nil
			})
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
