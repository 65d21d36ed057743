package storage

import (
	"math"
	"math/rand/v2"
	"time"
)

// An entry's clock holds the second of its last access or, while accesses are
// counted, the minute of that (14 bits) above a count (8).
const (
	countBits  = 8
	minuteMask = clockMask >> countBits
	// firstCount gives a new key some time to prove itself.
	firstCount = 5
)

// Counting says how accesses are counted. The count follows Redis's rules, since
// OBJECT FREQ shows it and RESTORE carries it.
type Counting struct {
	// LogFactor slows the count's growth.
	LogFactor int
	// DecayMinutes without an access take 1 off the count. With 0 it never falls.
	DecayMinutes int
}

// CountAccesses makes keys keep a count of their accesses in place of the time
// of the last, or with nil the reverse. What a key kept before is misread until
// its next access.
func (k *Keyspace) CountAccesses(c *Counting) { k.counting.Store(c) }

func (f flags) withClock(clock int64) flags { return f&(1<<clockShift-1) | flags(clock)<<clockShift }

// accessedAt returns the flags with the clock set to a Unix millisecond.
func (f flags) accessedAt(now int64) flags { return f.withClock(now / 1000) }

func (f flags) countedAt(now int64, count uint8) flags {
	return f.withClock(now/60_000<<countBits | int64(count))
}

// Another goroutine's Now may be just past the second or minute that this one is
// in, which must not read as a whole turn of the clock.

func (f flags) idleSeconds(now int64) int64 {
	return max(0, (now/1000+1-int64(f>>clockShift))&clockMask-1)
}

func (f flags) idleMinutes(now int64) int64 {
	return max(0, (now/60_000+1-int64(f>>(clockShift+countBits)))&minuteMask-1)
}

func (c *Counting) count(f flags, now int64) uint8 {
	count := uint8(f >> clockShift)
	if c.DecayMinutes > 0 {
		count -= uint8(min(int64(count), f.idleMinutes(now)/int64(c.DecayMinutes)))
	}
	return count
}

// raise returns the count after one more access. The higher it is, the less likely it grows.
func (c *Counting) raise(f flags, now int64) uint8 {
	count := c.count(f, now)
	if count <= firstCount || count < math.MaxUint8 && rand.N(int(count-firstCount)*c.LogFactor+1) == 0 {
		count++
	}
	return count
}

// accessed returns f with the clock that the key at a position has after an access.
func (t *Tx) accessed(f flags, at *position) flags {
	if t.NoTouch && at.word != nil {
		return f.withClock(int64(at.entry.flags() >> clockShift))
	}
	if c := t.keyspace.counting.Load(); c != nil {
		return t.counted(c, f, at)
	}
	return f.accessedAt(t.Now)
}

func (t *Tx) counted(c *Counting, f flags, at *position) flags {
	if at.word == nil {
		return f.countedAt(t.Now, firstCount)
	}
	return f.countedAt(t.Now, c.raise(at.entry.flags(), t.Now))
}

// touch counts an access to the key at a position.
func (t *Tx) touch(at *position) {
	if f, c := at.entry.flags(), t.keyspace.counting.Load(); c != nil {
		t.setClock(at, t.counted(c, f, at))
	} else {
		t.setClock(at, f.accessedAt(t.Now))
	}
}

// recency is higher for a key that was used later or, while accesses are counted, more.
func (t *Tx) recency(f flags) int64 {
	if c := t.keyspace.counting.Load(); c != nil {
		return int64(c.count(f, t.Now))<<32 + t.Now/60_000 - f.idleMinutes(t.Now)
	}
	return t.Now/1000 - f.idleSeconds(t.Now)
}

// Idle returns the time since a key's last access, in whole seconds. It wraps
// after 48 days, and means nothing while accesses are counted.
func (t *Tx) Idle(key []byte) (idle time.Duration, found bool) {
	var at position
	if !t.find(&at, key) {
		return 0, false
	}
	return time.Duration(at.entry.flags().idleSeconds(t.Now)) * time.Second, true
}

// SetIdle backdates a key's last access, unless accesses are counted.
func (t *Tx) SetIdle(key []byte, idle time.Duration) {
	var at position
	if t.keyspace.counting.Load() == nil && t.find(&at, key) {
		back := min(idle, (clockMask-1)*time.Second)
		t.setClock(&at, at.entry.flags().accessedAt(t.Now-back.Milliseconds()))
	}
}

// Frequency returns a key's count of accesses, or 0 if it has none.
func (t *Tx) Frequency(key []byte) uint8 {
	var at position
	if c := t.keyspace.counting.Load(); c != nil && t.find(&at, key) {
		return c.count(at.entry.flags(), t.Now)
	}
	return 0
}

// SetFrequency sets that count, if accesses are counted.
func (t *Tx) SetFrequency(key []byte, count uint8) {
	var at position
	if t.keyspace.counting.Load() != nil && t.find(&at, key) {
		t.setClock(&at, at.entry.flags().countedAt(t.Now, count))
	}
}
