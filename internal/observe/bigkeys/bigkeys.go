// Package bigkeys finds a node's biggest keys, by a pass over the keyspace that
// holds one slot at a time for microseconds. It imports storage and the value types.
package bigkeys

import (
	"context"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/database"
	"shoal/internal/data/value"
	"shoal/internal/observe/activity"
	"shoal/slots"
	"shoal/storage"
)

const (
	// Most is the length of a ranking.
	Most = 100
	// A report that is read is renewed once it is older than leastAge, and than
	// ageFactor times the work that it took. So readers cost 0.5% of a core at most.
	leastAge  = 2 * time.Second
	ageFactor = 200
)

// Key is a key and its size.
type Key struct {
	// Name is cut at activity.MaxKeyName bytes.
	Name string
	Cut  activity.Cut
	DB   database.ID
	Slot slots.Slot
	Type value.Type
	// Bytes is as in MEMORY USAGE. Length counts elements, or the bytes of a string.
	Bytes, Length int
}

// Report is the result of a pass. It must not be changed.
type Report struct {
	// At is when the pass ended, and zero before the first.
	At      time.Time
	Scanned int64
	// ByMemory and ByLength have the biggest first. ByLength has only collections.
	ByMemory, ByLength []Key

	staleAt time.Time
}

// Finder keeps the latest report. It does no work while nobody asks.
type Finder struct {
	keyspace *storage.Keyspace
	latest   atomic.Pointer[Report]
	wanted   broadcast.Wakeup
	// turn is held during a pass.
	turn chan struct{}
}

// NewFinder returns a finder, whose Run must be called for Latest to work.
func NewFinder(keyspace *storage.Keyspace) *Finder {
	f := &Finder{keyspace: keyspace, wanted: broadcast.NewWakeup(), turn: make(chan struct{}, 1)}
	f.latest.Store(new(Report))
	return f
}

// Latest returns the last report at once, and asks for another if that is stale.
func (f *Finder) Latest() Report {
	if f.stale() {
		f.wanted.Send()
	}
	return *f.latest.Load()
}

func (f *Finder) stale() bool { return time.Now().After(f.latest.Load().staleAt) }

// Run makes the passes that Latest asks for, until ctx ends.
func (f *Finder) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.wanted:
			if f.stale() {
				_ = f.Scan(ctx) // it fails only when ctx has ended
			}
		}
	}
}

// Scan returns once Latest has the report of a pass that began after the call, or ctx ends.
func (f *Finder) Scan(ctx context.Context) error {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	p := pass{tx: f.keyspace.NewTx()}
	if err := p.run(ctx); err != nil {
		return err
	}
	now := time.Now()
	f.latest.Store(&Report{
		At: now, Scanned: p.scanned, staleAt: now.Add(max(leastAge, ageFactor*p.worked)),
		ByMemory: p.measured(p.byMemory, func(k Key) int { return k.Bytes }),
		ByLength: p.measured(p.byLength, func(k Key) int { return k.Length }),
	})
	return nil
}
