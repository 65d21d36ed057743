package acl

import (
	"slices"
	"sync"
	"time"
)

const (
	// A refusal joins an equal one among the last few, if that is recent.
	groupAmong  = 10
	groupWithin = time.Minute
	// maxLoggedName bounds an entry's object and user, which a client chooses.
	maxLoggedName = 1024
)

// Refusal is something that a client was not allowed.
type Refusal struct {
	Reason Reason
	// Context is "toplevel", "multi" or "lua".
	Context string
	// Object is the command, the key or the channel.
	Object string
	User   string
}

// Entry is one refusal, or several equal ones.
type Entry struct {
	Refusal
	ID, Count        int64
	Created, Updated time.Time
	// Client describes the connection that was refused last.
	Client string
}

// Log keeps the latest refusals. The zero value is ready, and safe for concurrent use.
type Log struct {
	mu      sync.Mutex
	entries []Entry // the oldest first
	nextID  int64
	totals  [DeniedLogin + 1]int64
}

// Add records a refusal, and keeps at most limit entries.
func (l *Log) Add(r Refusal, client string, now time.Time, limit int) {
	r.Object, r.User = clip(r.Object), clip(r.User)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals[r.Reason]++
	entry, recent := Entry{Refusal: r, ID: l.nextID, Created: now}, max(0, len(l.entries)-groupAmong)
	if i := slices.IndexFunc(l.entries[recent:], func(e Entry) bool { return e.Refusal == r && now.Sub(e.Updated) <= groupWithin }); i >= 0 {
		entry = l.entries[recent+i]
		l.entries = slices.Delete(l.entries, recent+i, recent+i+1)
	} else {
		l.nextID++
	}
	entry.Count, entry.Updated, entry.Client = entry.Count+1, now, client
	l.entries = append(l.entries, entry)
	l.entries = l.entries[max(0, len(l.entries)-limit):]
}

func clip(name string) string {
	if len(name) > maxLoggedName {
		return name[:maxLoggedName] + "..."
	}
	return name
}

// Latest returns up to n entries, the newest first.
func (l *Log) Latest(n int) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	latest := slices.Clone(l.entries[len(l.entries)-min(max(n, 0), len(l.entries)):])
	slices.Reverse(latest)
	return latest
}

// Clear drops the entries. The totals stay.
func (l *Log) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

// Total counts the refusals for a reason since the start.
func (l *Log) Total(reason Reason) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.totals[reason]
}
