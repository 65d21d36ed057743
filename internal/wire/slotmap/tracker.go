package slotmap

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
)

// askTimeout bounds a question that another node could answer as well.
const askTimeout = 2 * time.Second

// Ask is Read for a tool, which has other nodes to ask. Its error is a sentence for the user.
func Ask(ctx context.Context, dialer *remote.Dialer, address string) (*Map, error) {
	return ask(ctx, dialer, address, Read)
}

// A reader gets a Map from a node.
type reader func(context.Context, *redis.Client) (*Map, error)

func ask(ctx context.Context, dialer *remote.Dialer, address string, read reader) (*Map, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	m, err := read(ctx, dialer.Client(address))
	return m, remote.Explain(address, err)
}

// MovesKeys looks for the marks of a key-by-key move, which only a master itself shows.
func MovesKeys(ctx context.Context, dialer *remote.Dialer, master string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	nodes, err := dialer.Client(master).ClusterNodes(ctx).Result()
	return strings.Contains(nodes, "->-") || strings.Contains(nodes, "-<-"), remote.Explain(master, err)
}

// CheckCovered refuses a map, from the node at address, in which a slot has no master.
func (m *Map) CheckCovered(address string) error {
	if slot := m.Unowned(); slot >= 0 {
		return fmt.Errorf("slot %d has no master in the cluster of %s: create or mend the cluster first", slot, address)
	}
	return nil
}

// Tracker keeps a tool in touch with a cluster whose nodes come and go. It is safe for concurrent use.
type Tracker struct {
	dialer *remote.Dialer
	seeds  []string
	read   reader

	mu     sync.Mutex
	latest *Map
	// asked is the node whose turn it was last.
	asked string
}

// NewTracker returns one that has no map until Refresh succeeds.
func NewTracker(dialer *remote.Dialer, seeds ...string) *Tracker {
	return &Tracker{dialer: dialer, seeds: seeds, read: Read}
}

// NewMemberTracker is NewTracker for a map that has every node, also those of shards without slots.
func NewMemberTracker(dialer *remote.Dialer, seeds ...string) *Tracker {
	return &Tracker{dialer: dialer, seeds: seeds, read: readShards}
}

// Asked returns the node that the last Refresh asked.
func (t *Tracker) Asked() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.asked
}

// Map returns the latest map in which every slot has a master.
func (t *Tracker) Map() *Map {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest
}

// Nodes returns the addresses in that map or, while there is none, the seeds.
func (t *Tracker) Nodes() []string {
	if m := t.Map(); m != nil {
		addresses, _ := m.Nodes()
		return addresses
	}
	return slices.Clone(t.seeds)
}

// Refresh asks one node. They take turns, since one may be down, or cut off with an old map.
func (t *Tracker) Refresh(ctx context.Context) error {
	nodes := t.Nodes()
	slices.Sort(nodes)
	nodes = slices.Compact(nodes)
	t.mu.Lock()
	address := nodes[(slices.Index(nodes, t.asked)+1)%len(nodes)]
	t.asked = address
	t.mu.Unlock()

	m, err := ask(ctx, t.dialer, address, t.read)
	if err != nil {
		return err
	}
	if err := m.CheckCovered(address); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// Another cluster may have taken over the address.
	if _, ids := m.Nodes(); t.latest != nil {
		if _, known := t.latest.Nodes(); !slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(known, id) }) {
			return fmt.Errorf("%s is now in another cluster", address)
		}
	}
	t.latest = m
	return nil
}
