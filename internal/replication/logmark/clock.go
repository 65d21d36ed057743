package logmark

import (
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// Precision is the most by which a write may come after the time mark that it follows.
const Precision = 10 * time.Millisecond

// Clock gives a log its time marks. Each is above the last, and above every time that the
// clock has heard of: it is a hybrid logical clock. The zero Clock is stopped, and then
// costs a writer one load. Its lock is taken last, but for the log's.
type Clock struct {
	running atomic.Bool
	// due is the Unix millisecond from which a write needs a new mark. It is written under mu.
	due atomic.Int64

	mu sync.Mutex
	// logged is the time of the log's last mark, and heard the highest of any other log.
	logged, heard Time
	first         First
}

// First is the mark from which a shard's log has all that its keys have been through.
type First struct {
	Shard topology.ShardID
	Time  Time
	// At is where the mark begins. The log has database 0 selected there.
	At replog.Position
}

// Nowhere is the position of a mark that came from a file, and is not in the log.
const Nowhere replog.Position = -1

// Start has writes marked from now on.
func (c *Clock) Start() { c.running.Store(true) }

// Stop ends that.
func (c *Clock) Stop() { c.running.Store(false) }

// Running reports whether writes are marked.
func (c *Clock) Running() bool { return c.running.Load() }

// Now returns a time that no record so far is after, and every later mark is.
func (c *Clock) Now() Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(c.logged, c.heard)
}

// Observe puts the next write after a time of another log.
func (c *Clock) Observe(t Time) {
	if t == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.heard = max(c.heard, t); t >= c.logged {
		c.due.Store(0)
	}
}

// Due reports whether a write at a Unix millisecond needs a new mark.
func (c *Clock) Due(now int64) bool { return c.running.Load() && now >= c.due.Load() }

// Stamp comes before a master appends a write that began at a Unix millisecond.
func (c *Clock) Stamp(log *replog.Log, now int64) {
	if c.Due(now) {
		c.stamp(log, now)
	}
}

func (c *Clock) stamp(log *replog.Log, now int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Due(now) {
		c.append(log, Mark{})
	}
}

// Append gives a mark a new time, appends it to a master's log, and returns the time.
func (c *Clock) Append(log *replog.Log, m Mark) Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.append(log, m)
}

func (c *Clock) append(log *replog.Log, m Mark) Time {
	now := time.Now()
	m.Time = max(Time(now.UnixMicro()), c.logged+1, c.heard+1, m.After+1)
	record := m.Append(nil)
	var end replog.Position
	if m.First != "" {
		end = log.AppendIn(0, 0, record)
	} else {
		end = log.Append(record)
	}
	c.note(&m, end-replog.Position(len(record)))
	c.due.Store(now.Add(Precision).UnixMilli())
	return m.Time
}

// Replay takes a mark of a master's or a file's, which begins at a position of this node's log.
func (c *Clock) Replay(m *Mark, at replog.Position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.note(m, at)
}

func (c *Clock) note(m *Mark, at replog.Position) {
	if c.logged = max(c.logged, m.Time); m.First != "" && m.First != c.first.Shard {
		c.first = First{m.First, m.Time, at}
	}
}

// First returns the earliest such mark that this process has met, for its latest shard.
func (c *Clock) First() First {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.first
}
