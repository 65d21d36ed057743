package storage

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/data/arena/index"
	"shoal/internal/tier"
)

// repacker compacts the segments. It finds their values by a walk over all keys, as the
// arena's compaction does, so that a record need not name its key, and outlasts a SWAPDB.
type repacker struct {
	*tiering
	wake    broadcast.Wakeup
	writer  *tier.Writer
	scanner *tier.Scanner
	moved   atomic.Int64
	// restUntil follows a round that moved nothing.
	restUntil time.Time
}

// segmentValue is a value in a segment that is to be emptied. Its key may have changed or gone since.
type segmentValue struct {
	slot *slot
	hash index.Hash
	ref  tier.Ref
}

func (r *repacker) init(t *tiering) {
	r.tiering, r.wake, r.writer, r.scanner = t, broadcast.NewWakeup(), t.store.NewWriter(), t.store.NewScanner()
}

func (r *repacker) run(ctx context.Context) {
	repeat(ctx, r.wake, func() {
		for r.collect() && ctx.Err() == nil && time.Now().After(r.restUntil) {
			most := r.Settings.Current().TierMaxSize
			segments := r.store.Sparse(most > 0 && r.store.Size() > most-most/8)
			if len(segments) == 0 {
				return
			}
			started, before := time.Now(), r.moved.Load()
			values := r.valuesIn(ctx, segments)
			if r.empty(ctx, values); r.moved.Load() == before {
				r.restUntil = time.Now().Add(idleFactor * time.Since(started))
			}
		}
	})
}

// collect reports whether the writer works.
func (r *repacker) collect() bool {
	err, before := r.writer.Flush(), r.store.Size()
	if err := r.store.Collect(); err != nil {
		r.Logger.Warn("cannot delete a segment that is no longer used; delete it by hand", "error", err)
	}
	if r.store.Size() < before {
		r.keyspace.Spill()
	}
	return err == nil
}

// valuesIn returns them in the order in which they lie.
func (r *repacker) valuesIn(ctx context.Context, segments []uint32) (values []segmentValue) {
	k := r.keyspace
	slices.Sort(segments)
	var h hand
	var p pace
	var scanned scanBuffer
	for s := h.table(k); s != nil && ctx.Err() == nil; s = h.table(k) {
		next := index.Hash(0)
		if lock := &k.slots[s.id]; lock.lockPatiently() {
			next = scanned.fill(k.heap(s.id), s, h.cursor, scanStep)
			for _, word := range scanned {
				if e := entryAt(k.heap(s.id), word.Ref()); e.isStub() {
					if _, found := slices.BinarySearch(segments, e.stub().ref().Segment); found {
						values = append(values, segmentValue{s, word.Hash(), e.stub().ref()})
					}
				}
			}
			lock.mu.Unlock()
		}
		h.advance(next)
		p.step(len(scanned))
	}
	slices.SortFunc(values, func(a, b segmentValue) int { return a.ref.Compare(b.ref) })
	return values
}

// empty moves one segment's values at a time. A value that cannot be read stays where it is.
func (r *repacker) empty(ctx context.Context, values []segmentValue) {
	for i, t := range values {
		if i > 0 && t.ref.Segment != values[i-1].ref.Segment {
			// If a snapshot keeps the segments, moving more would only pass the disk's share.
			before, most := r.store.Size(), r.Settings.Current().TierMaxSize
			if !r.collect() || r.store.Size() >= before && most > 0 && before > most-most/32 {
				return
			}
		}
		stored, err := r.scanner.Value(t.ref)
		for err == nil && !r.move(t, stored) {
			if ctx.Err() != nil || r.writer.Flush() != nil {
				return
			}
		}
	}
}

// move reports false if the writer must be flushed first.
func (r *repacker) move(t segmentValue, stored []byte) bool {
	lock, h := &r.keyspace.slots[t.slot.id], r.keyspace.heap(t.slot.id)
	if !lock.lockPatiently() {
		return true
	}
	defer lock.mu.Unlock()
	for _, word := range t.slot.table.Find(h, t.hash) {
		if e := entryAt(h, word.Ref()); e.isStub() && e.stub().ref() == t.ref {
			ref, ok := r.writer.Append(stored)
			if ok {
				e.stub().setRef(ref)
				r.store.Release(t.ref)
				r.moved.Add(int64(len(stored)))
			}
			return ok
		}
	}
	return true
}
