package routes

import (
	"context"
	"slices"
	"time"

	"shoal/internal/topology"
	"shoal/internal/wire/slotmap"
)

// Host is the node in whose process a proxy runs. Its topology replaces the asking of seeds.
type Host interface {
	Topology() *topology.Topology
	// Changes returns a channel that receives after each new topology.
	Changes() <-chan struct{}
	// Address returns where a node is reached.
	Address(*topology.Node) string
	// WantsPassword reports whether a new connection must log in.
	WantsPassword() bool
}

// followHost is Run for a watcher that has a Host.
func (w *Watcher) followHost(ctx context.Context) {
	for changes, nudges := w.options.Host.Changes(), w.nudges; ; {
		w.readHost()
		var rested <-chan time.Time
		if nudges == nil {
			rested = time.After(urgentInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-changes:
		case <-nudges: // a setting may have changed the addresses
			nudges = nil
		case <-rested:
			nudges = w.nudges
		}
	}
}

// Prime gives a watcher that has a Host its first map, before Run.
func (w *Watcher) Prime() {
	if w.options.Host != nil {
		w.readHost()
	}
}

func (w *Watcher) readHost() {
	host := w.options.Host
	t, read := host.Topology(), new(slotmap.Map)
	for slot := range read.Owners {
		read.Owners[slot] = slotmap.NoShard
	}
	for i := range t.Shards {
		shard := &t.Shards[i]
		describe := func(n *topology.Node) slotmap.Node {
			current := n.ID == shard.Master || shard.Async || shard.IsInSync(n.Member())
			return slotmap.Node{ID: string(n.ID), Address: host.Address(n), Zone: n.Zone, Online: current && !n.Failed, Failed: n.Failed}
		}
		entry := slotmap.Shard{Slots: slices.Clone(shard.Slots), Master: describe(t.Node(shard.Master))}
		for _, n := range t.Replicas(shard) {
			entry.Replicas = append(entry.Replicas, describe(n))
		}
		for _, span := range shard.Slots {
			for slot := range span.All() {
				read.Owners[slot] = int16(i)
			}
		}
		read.Shards = append(read.Shards, entry)
	}
	m := newMap(read, w.options.Zone)
	m.Generation, m.Version = t.Generation.ID, int64(t.Version)
	m.Spans, m.Standalone = t.SpokenByAll() >= topology.LevelDatabases, t.Sentinel != ""
	if old := w.Map(); old == nil || !old.equal(m) {
		w.current.Store(m)
		w.options.Changed()
	}
}

// countLockChanges is up to date at once with a Host.
func (w *Watcher) countLockChanges() int64 {
	changes := w.lockChanges.Load()
	if host := w.options.Host; host != nil && host.WantsPassword() != (changes%2 == 1) {
		w.lockChanges.CompareAndSwap(changes, changes+1)
		changes++
	}
	return changes
}
