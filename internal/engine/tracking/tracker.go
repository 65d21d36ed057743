package tracking

import "sync/atomic"

// Mode says which keys a client hears of.
type Mode uint8

// The modes.
const (
	// Default is every key that it reads.
	Default Mode = iota
	// OptIn is those that it reads after CLIENT CACHING, and OptOut the others.
	OptIn
	OptOut
	// Broadcast is every key with one of its prefixes.
	Broadcast
)

// Options do not change once a Tracker has them.
type Options struct {
	Mode Mode
	// NoLoop leaves out the client's own changes.
	NoLoop   bool
	Prefixes []string
	// Name, if not 0, lets other connections read and write for the tracker: see Table.Named.
	Name uint64
	// Invalidate tells the client of stale keys, or with nil that all are. It is
	// called on any goroutine, and must neither wait nor use the Table.
	Invalidate func(keys []string)
}

// Tracker stands for one client in a Table.
type Tracker struct {
	id      int64
	options atomic.Pointer[Options]
}

// NewTracker returns a Tracker that is off.
func (t *Table) NewTracker() *Tracker { return &Tracker{id: t.lastID.Add(1)} }

// Options returns nil while tracking is off, and for a nil Tracker.
func (r *Tracker) Options() *Options {
	if r == nil {
		return nil
	}
	return r.options.Load()
}

// Remembers reports whether the keys of a read must be remembered for this client.
func (r *Tracker) Remembers(cachingSaid bool) bool {
	o := r.Options()
	return o != nil && (o.Mode == Default || o.Mode == OptIn && cachingSaid || o.Mode == OptOut && !cachingSaid)
}

// Set replaces a tracker's options. Nil turns it off.
func (t *Table) Set(r *Tracker, o *Options) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := r.options.Swap(o); old != nil {
		delete(t.trackers, r)
		t.prefixes.remove(r, old.Prefixes)
		if t.named[old.Name] == r {
			delete(t.named, old.Name)
		}
	}
	if o != nil {
		if t.trackers == nil {
			t.trackers, t.named = map[*Tracker]struct{}{}, map[uint64]*Tracker{}
		}
		if t.trackers[r] = struct{}{}; o.Name != 0 {
			t.named[o.Name] = r
		}
		t.prefixes.add(r, o.Prefixes)
	}
	t.clients.Store(int64(len(t.trackers)))
}

// Named returns the tracker with that name, or nil. A proxy gives one client's
// trackers the same name on every master.
func (t *Table) Named(name uint64) *Tracker {
	if name == 0 {
		return nil
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.named[name]
}
