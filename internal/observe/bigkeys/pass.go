package bigkeys

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"shoal/internal/data"
	"shoal/internal/data/value"
	"shoal/internal/observe/activity"
	"shoal/slots"
	"shoal/storage"
)

const (
	// step is how many keys are looked at between two looks at the clock.
	step = 256
	// A pass rests after each burst, so that on a core that it shares with an
	// event loop no request waits longer than that.
	burst = 500 * time.Microsecond
	rest  = time.Millisecond
)

// pass is one walk over the keys.
type pass struct {
	tx                 *storage.Tx
	scanned            int64
	worked             time.Duration
	byMemory, byLength ranking
}

func (p *pass) run(ctx context.Context) error {
	visit, left := p.visit, p.tx.Databases()
	for cursor := uint64(0); ctx.Err() == nil; time.Sleep(rest) {
		start := time.Now()
		p.tx.Now = start.UnixMilli()
		// The cursor stands still at a slot that is held for long.
		for moved := true; moved && len(left) > 0 && time.Since(start) < burst; {
			p.tx.DB = left[0]
			next := p.tx.Scan(cursor, step, visit)
			if next == 0 {
				left = left[1:]
			}
			moved, cursor = next == 0 || next != cursor, next
		}
		if p.worked += time.Since(start); len(left) == 0 {
			return nil
		}
	}
	return ctx.Err()
}

func (p *pass) visit(name []byte, v value.Value) {
	p.scanned++
	bytes := len(name) + len(v.Bytes)
	if v.Object != nil {
		bytes += v.Object.Size()
	}
	// A small collection has no more elements than bytes, so few need opening.
	mayBeLong := v.Type != value.String && (v.Object != nil || len(v.Bytes) > p.byLength.bar)
	if bytes <= p.byMemory.bar && !mayBeLong {
		return
	}
	var length int
	if cold, isCold := v.Object.(*storage.Cold); isCold {
		length = cold.Len
	} else {
		length = data.Of(v.Type).Len(v)
	}
	big, long := bytes > p.byMemory.bar, mayBeLong && length > p.byLength.bar
	if !big && !long {
		return
	}
	kept, cut := activity.CutName(name)
	key := Key{string(kept), cut, p.tx.DB, slots.Of(name), v.Type, bytes, length}
	if big {
		p.byMemory.add(key, bytes)
	}
	if long {
		p.byLength.add(key, length)
	}
}

// measured returns the keys of a ranking in order, with their exact memory where that is at hand.
func (p *pass) measured(r ranking, size func(Key) int) []Key {
	r.trim()
	keys := make([]Key, len(r.entries))
	for i, entry := range r.entries {
		if keys[i] = entry.Key; entry.Cut.Length == 0 && p.tx.TryLock(entry.Slot) {
			p.tx.DB = entry.DB
			if bytes, found := p.tx.Usage([]byte(entry.Name)); found {
				keys[i].Bytes = bytes
			}
			p.tx.Unlock()
		}
	}
	slices.SortFunc(keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(size(b), size(a)), strings.Compare(a.Name, b.Name), cmp.Compare(a.DB, b.DB))
	})
	return keys
}

// ranking keeps the Most biggest of the keys that it is given.
type ranking struct {
	entries []ranked
	// bar is a size that enough keys have reached.
	bar int
}

type ranked struct {
	Key
	size int
}

func (r *ranking) add(key Key, size int) {
	if r.entries = append(r.entries, ranked{key, size}); len(r.entries) == 2*Most {
		r.trim()
	}
}

func (r *ranking) trim() {
	if len(r.entries) > Most {
		slices.SortFunc(r.entries, func(a, b ranked) int { return cmp.Compare(b.size, a.size) })
		r.entries, r.bar = r.entries[:Most], r.entries[Most-1].size
	}
}
