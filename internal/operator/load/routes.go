package load

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
	"shoal/storage"
)

// askTimeout is how long a frozen node delays a refresh.
const askTimeout = time.Second

// routes knows the master of each slot. It is safe for concurrent use.
type routes struct {
	dialer *remote.Dialer

	mu      sync.Mutex
	masters [slots.Count]string
	// nodes can be asked for the map. They take turns, since one may be cut off
	// and have an old one.
	nodes []string
	turn  int
}

// A route is the way of one key to its master.
type route struct {
	slot slots.Slot
	db   database.ID
	// redirect is where the last reply pointed, and asking says that it was an ASK.
	redirect string
	asking   bool
}

func routeOf(r storage.Record) route { return route{slot: slots.Of(r.Key), db: r.DB} }

// address names some node even for a slot with no master: its reply says why.
func (r *routes) address(to route) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(to.redirect, r.masters[to.slot], r.nodes[r.turn%len(r.nodes)])
}

func (r *routes) refresh(ctx context.Context) error {
	r.mu.Lock()
	r.turn++
	asked := r.nodes[r.turn%len(r.nodes)]
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	m, err := slotmap.Read(ctx, r.dialer.Client(asked))
	if err != nil {
		return remote.Explain(asked, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	nodes, _ := m.Nodes()
	for _, address := range nodes {
		if !slices.Contains(r.nodes, address) {
			r.nodes = append(r.nodes, address)
		}
	}
	for slot, known := range &r.masters {
		r.masters[slot] = cmp.Or(m.Master(slots.Slot(slot)), known)
	}
	return nil
}
