// Package hotkeys is the proxy's cache of replies to reads of hot keys. It knows
// no connection, and of Shoal imports only slots.
package hotkeys

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync/atomic"
	"time"

	"shoal/slots"
)

const (
	// MaxAge bounds how stale a reply can be when no invalidation can come, as from a frozen node.
	MaxAge = time.Second
	// MaxEntry bounds a request and its reply together.
	MaxEntry = 64 << 10
	// hotAfter is how many reads between two sweeps make a key hot.
	hotAfter = 4
	// maxVariants bounds the entries of one key, which are searched in turn.
	maxVariants = 32
	// overhead is about what an entry takes besides its bytes.
	overhead = 192
)

// Writes counts the writes that have passed through the proxy. All caches share
// it, so that a write is seen by the next read, on whatever connection that comes.
type Writes struct {
	bySlot  [slots.Count]atomic.Uint32
	flushes atomic.Uint32
}

// Note outdates what is cached of a slot.
func (w *Writes) Note(slot slots.Slot) { w.bySlot[slot].Add(1) }

// NoteAll outdates everything.
func (w *Writes) NoteAll() { w.flushes.Add(1) }

// Stamp changes with each write to the slot.
func (w *Writes) Stamp(slot slots.Slot) uint32 { return w.bySlot[slot].Load() + w.flushes.Load() }

// Read is a request for one key, at a moment.
type Read[R comparable] struct {
	// Reader is who may see the reply, and in which protocol.
	Reader       R
	Key, Request []byte
	Stamp        uint32
	At           time.Duration
}

type entry[R comparable] struct {
	reader         R
	request, reply []byte
	stamp          uint32
	at             time.Duration
}

func (e *entry[R]) size() int { return 2*len(e.request) + len(e.reply) + overhead }

func (e *entry[R]) answers(r *Read[R]) bool {
	return e.reader == r.Reader && bytes.Equal(e.request, r.Request)
}

// Cache belongs to one event loop.
type Cache[R comparable] struct {
	limit, size int
	keys        map[string][]entry[R]
	seed        maphash.Seed
	// reads counts misses by hash. The tag keeps many cold keys from adding up to a hot one.
	reads [1 << 14]struct {
		tag   uint16
		count uint8
	}
}

// New returns a cache of at most that many bytes.
func New[R comparable](limit int) *Cache[R] {
	return &Cache[R]{limit: limit, keys: map[string][]entry[R]{}, seed: maphash.MakeSeed()}
}

// Size returns the bytes in use.
func (c *Cache[R]) Size() int { return c.size }

// Get returns the reply to a read or, if there is none, whether the key is hot enough to keep one.
func (c *Cache[R]) Get(r Read[R]) (reply []byte, hot bool) {
	entries := c.keys[string(r.Key)]
	for i := range entries {
		if e := &entries[i]; e.answers(&r) && e.stamp == r.Stamp && r.At-e.at < MaxAge {
			return e.reply, true
		}
	}
	hash := maphash.Bytes(c.seed, r.Key)
	reads := &c.reads[hash%uint64(len(c.reads))]
	if tag := uint16(hash >> 48); reads.tag != tag {
		reads.tag, reads.count = tag, 0
	}
	reads.count = min(reads.count+1, hotAfter)
	return nil, reads.count == hotAfter
}

// Put keeps a copy of the reply to a read, which has the stamp and the time of
// when it was sent. It evicts keys at random to make room.
func (c *Cache[R]) Put(r Read[R], reply []byte) {
	e := entry[R]{r.Reader, r.Request, reply, r.Stamp, r.At}
	if len(r.Request)+len(reply) > MaxEntry || e.size() > c.limit {
		return
	}
	key := string(r.Key)
	c.remove(key, func(old *entry[R]) bool { return old.answers(&r) || old.stamp != r.Stamp })
	if len(c.keys[key]) == maxVariants {
		return
	}
	for victim := range c.keys {
		if c.size+e.size() <= c.limit {
			break
		}
		c.remove(victim, func(*entry[R]) bool { return true })
	}
	e.request, e.reply = slices.Clone(r.Request), slices.Clone(reply)
	c.keys[key], c.size = append(c.keys[key], e), c.size+e.size()
}

func (c *Cache[R]) remove(key string, unwanted func(*entry[R]) bool) {
	kept := slices.DeleteFunc(c.keys[key], func(e entry[R]) bool {
		if !unwanted(&e) {
			return false
		}
		c.size -= e.size()
		return true
	})
	if len(kept) == 0 {
		delete(c.keys, key)
	} else {
		c.keys[key] = kept
	}
}

// Invalidate drops a key.
func (c *Cache[R]) Invalidate(key []byte) {
	c.remove(string(key), func(*entry[R]) bool { return true })
}

// Clear drops everything.
func (c *Cache[R]) Clear() { c.keys, c.size = map[string][]entry[R]{}, 0 }

// Sweep drops what is too old, and starts to count reads anew.
func (c *Cache[R]) Sweep(now time.Duration) {
	for key := range c.keys {
		c.remove(key, func(e *entry[R]) bool { return now-e.at >= MaxAge })
	}
	clear(c.reads[:])
}
