// Package topkeys ranks the hot and the big keys of a whole cluster, for the
// operator's tool. It changes nothing, and reaches the nodes as any client does.
package topkeys

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/database"
	"shoal/internal/observe/bigkeys"
	"shoal/internal/observe/status"
	"shoal/internal/wire/remote"
)

const (
	surveyTimeout = 2 * time.Second
	// scanTimeout is enough for billions of keys.
	scanTimeout = 30 * time.Minute
)

// Nodes are the servers of a cluster, or one standalone server.
type Nodes struct {
	dialer *remote.Dialer
	all    []node
}

type node struct {
	address string
	// master is the address of its shard's master, which may be its own.
	master string
	// silence says why it did not answer, if it did not.
	silence error
}

// Find returns the nodes of the cluster that the server at seed is in.
func Find(ctx context.Context, dialer *remote.Dialer, seed string) (Nodes, error) {
	_, info, err := dialer.Server(ctx, seed)
	switch {
	case err != nil:
		return Nodes{}, err
	case info.Field("shoal_version") == "":
		return Nodes{}, errors.New(seed + " is not a Shoal server: use redis-cli --hotkeys or --bigkeys")
	case info.Field("cluster_enabled") != "1":
		return Nodes{dialer, []node{{address: seed, master: seed}}}, nil
	}
	report, err := status.Gather(ctx, dialer.Client, seed, surveyTimeout)
	if err != nil {
		return Nodes{}, err
	}
	nodes := Nodes{dialer: dialer}
	for shard, n := range report.Nodes() {
		found := node{address: n.Address, master: shard.Master.Address}
		if n.Facts == nil {
			found.silence = errors.New(n.Address + ": " + n.Error)
		}
		nodes.all = append(nodes.all, found)
	}
	return nodes, nil
}

// ask puts a question to nodes at the same time. The answer of one that fails is zero.
func ask[T any](dialer *remote.Dialer, nodes []node, question func(*redis.Client) (T, error)) ([]T, error) {
	answers, failures := make([]T, len(nodes)), make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, n := range nodes {
		if failures[i] = n.silence; n.silence != nil {
			continue
		}
		asking.Go(func() {
			answer, err := question(dialer.Client(n.address))
			if failures[i] = remote.Explain(n.address, err); err == nil {
				answers[i] = answer
			}
		})
	}
	asking.Wait()
	return answers, errors.Join(failures...)
}

// HotKey is a key's load on its master and the replicas together.
type HotKey struct {
	// Share is the highest that it has on any of them.
	remote.HotKey
	Master string
}

// Hot returns the count hottest keys. With an error, it ranks those of the nodes that answered.
func (n Nodes) Hot(ctx context.Context, count int) (HotKeys, error) {
	// A key may be hot only in sum, so each node gives all that it can.
	answers, err := ask(n.dialer, n.all, func(client *redis.Client) ([]remote.HotKey, error) {
		return remote.HotKeys(ctx, client, bigkeys.Most)
	})
	type identity struct {
		name string
		cut  remote.Cut
		slot int
		db   database.ID
	}
	sums := map[identity]HotKey{}
	for i, keys := range answers {
		for _, key := range keys {
			id := identity{key.Key, key.Cut, key.Slot, key.DB}
			sum := sums[id]
			if key.Share >= sum.Share {
				sum.Key, sum.Cut, sum.DB, sum.Slot, sum.Share, sum.Master = key.Key, key.Cut, key.DB, key.Slot, key.Share, n.all[i].master
			}
			sum.PerSecond += key.PerSecond
			sum.WritesPerSecond += key.WritesPerSecond
			sum.BytesPerSecond += key.BytesPerSecond
			sums[id] = sum
		}
	}
	hot := slices.SortedFunc(maps.Values(sums), func(a, b HotKey) int {
		return cmp.Or(cmp.Compare(b.PerSecond, a.PerSecond), strings.Compare(a.Key, b.Key), cmp.Compare(a.DB, b.DB))
	})
	return hot[:min(count, len(hot))], err
}

// BigKey is a key's size on its master.
type BigKey struct {
	remote.BigKey
	Master string
}

// BigKeys are the biggest first. ByLength has only collections.
type BigKeys struct{ ByMemory, ByLength []BigKey }

// Big has each master scan its keys, and returns the count biggest. With an
// error, it ranks those of the masters that answered.
func (n Nodes) Big(ctx context.Context, count int) (BigKeys, error) {
	masters := slices.DeleteFunc(slices.Clone(n.all), func(n node) bool { return n.address != n.master })
	type rankings struct{ byMemory, byLength []remote.BigKey }
	answers, err := ask(n.dialer, masters, func(client *redis.Client) (r rankings, err error) {
		if err = scan(ctx, client); err != nil {
			return r, err
		}
		if r.byMemory, err = remote.BigKeys(ctx, client, "MEMORY", count); err == nil {
			r.byLength, err = remote.BigKeys(ctx, client, "LENGTH", count)
		}
		return r, err
	})
	var big BigKeys
	for i, r := range answers {
		for _, key := range r.byMemory {
			big.ByMemory = append(big.ByMemory, BigKey{key, masters[i].address})
		}
		for _, key := range r.byLength {
			big.ByLength = append(big.ByLength, BigKey{key, masters[i].address})
		}
	}
	big.ByMemory = biggest(big.ByMemory, count, func(k BigKey) int64 { return k.Bytes })
	big.ByLength = biggest(big.ByLength, count, func(k BigKey) int64 { return k.Length })
	return big, err
}

// scan returns when ctx ends, which a client that waits for a reply does not.
func scan(ctx context.Context, client *redis.Client) error {
	done := make(chan error, 1)
	go func() { done <- client.WithTimeout(scanTimeout).Do(ctx, "TOPKEYS", "SCAN").Err() }() // closing the Dialer ends it
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func biggest(keys []BigKey, count int, size func(BigKey) int64) []BigKey {
	slices.SortFunc(keys, func(a, b BigKey) int {
		return cmp.Or(cmp.Compare(size(b), size(a)), strings.Compare(a.Key, b.Key), cmp.Compare(a.DB, b.DB))
	})
	return keys[:min(count, len(keys))]
}
