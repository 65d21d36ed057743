package importer

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"sync"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/base/pulse"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
)

const (
	// targetPatience is how long a slot of the target may refuse or not answer.
	targetPatience = 2 * time.Minute
	retryPause     = 50 * time.Millisecond
)

// tags holds a hash tag for each slot.
var tags = sync.OnceValue(func() *[slots.Count]string {
	var all [slots.Count]string
	for n, missing := int64(0), slots.Count; missing > 0; n++ {
		tag := strconv.FormatInt(n, 36)
		if slot := slots.Of([]byte(tag)); all[slot] == "" {
			all[slot] = tag
			missing--
		}
	}
	return &all
})

// receiptKey names the key of database 0 that tells which step last took effect in a slot.
func receiptKey(slot slots.Slot) string { return stateKey + ":{" + tags()[slot] + "}" }

// request is a command, in the form that go-redis takes.
type request []any

// step is commands for one slot, which take effect together or not at all. So a
// redirect cannot put them out of order.
type step struct {
	slot slots.Slot
	// requests start in database 0, and leave db selected.
	requests []request
	db       database.ID
	// once is set if a second run would change the result. Such a step leaves a
	// receipt, which is read if its reply gets lost.
	once bool
	// replies is set by run, unless once is. It leaves out those to SELECT.
	replies []remote.Reply

	unsure, done bool
}

const selectCommand = "SELECT"

// add appends a command that is to run in a database.
func (s *step) add(db database.ID, r request) {
	if db != s.db {
		s.requests, s.db = append(s.requests, request{selectCommand, db.String()}), db
	}
	s.requests = append(s.requests, r)
}

// writer runs steps on the target, through its redirects and failovers. It serves
// one goroutine, and no two writers may run steps with receipts in the same slot.
type writer struct {
	dialer *remote.Dialer
	layout *slotmap.Map
	links  map[string]*targetLink
}

func newWriter(dialer *remote.Dialer, l *slotmap.Map) *writer {
	return &writer{dialer: dialer, layout: l, links: map[string]*targetLink{}}
}

func (w *writer) close() {
	for _, link := range w.links {
		link.close()
	}
}

// run returns once every step has taken effect, in no particular order. Any error is fatal.
func (w *writer) run(ctx context.Context, steps []*step) error {
	receipt := rand.Text()
	for deadline := time.Now().Add(targetPatience); ; {
		err := w.attempt(ctx, steps, receipt)
		if isFatal(err) {
			return err
		}
		steps = slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return s.done })
		if len(steps) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fatalf("the target has not served slot %d for %v: %w", steps[0].slot, targetPatience, err)
		}
		if err := pulse.Sleep(ctx, retryPause); err != nil {
			return fatalError{err}
		}
		w.refresh(ctx, steps[0].slot)
	}
}

// refresh looks for a node that knows of a new master for a slot.
func (w *writer) refresh(ctx context.Context, slot slots.Slot) {
	old := w.layout.Master(slot)
	nodes, _ := w.layout.Nodes()
	for _, address := range nodes {
		if link := w.links[address]; link != nil && link.conn == nil && address == old && len(nodes) > 1 {
			continue // it has just failed to answer
		}
		if l, err := readLayout(ctx, w.dialer, address); err == nil && checkCovered(l, address) == nil && l.Master(slot) != old {
			w.layout = l
			return
		}
	}
}

func (w *writer) attempt(ctx context.Context, steps []*step, receipt string) error {
	byOwner := map[string][]*step{}
	for _, s := range steps {
		owner := w.layout.Master(s.slot)
		byOwner[owner] = append(byOwner[owner], s)
	}
	failures := make(chan error, len(byOwner))
	for owner, steps := range byOwner {
		if w.links[owner] == nil {
			w.links[owner] = &targetLink{client: w.dialer.Client(owner)}
		}
		link := w.links[owner]
		go func() { failures <- link.send(ctx, steps, receipt) }()
	}
	var worst error
	for range byOwner {
		if err := <-failures; worst == nil || isFatal(err) {
			worst = err
		}
	}
	return worst
}
