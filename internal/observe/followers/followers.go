// Package followers owns a node's record of the tools that follow its cluster's
// changes, and of how far each has come. The tools report that themselves, to every
// node, so one that dies is seen to fall behind.
package followers

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Kind is what a follower does with the changes.
type Kind string

// The kinds.
const (
	Standby Kind = "standby"
	Backup  Kind = "backup"
	Changes Kind = "changes"
	// Source is the feed into this cluster, which is a standby.
	Source Kind = "source"
)

const (
	// Interval is the time between two reports of a tool.
	Interval = time.Second
	// Limit is how many followers a node keeps. Past it, the one that has been silent the longest goes.
	Limit = 64
	// MaxName is the longest name.
	MaxName = 200
)

// memory is how long a silent follower is kept. That of Changes may simply have read enough.
var memory = map[Kind]time.Duration{Standby: 24 * time.Hour, Backup: 24 * time.Hour, Changes: time.Minute, Source: 1<<63 - 1}

// Follower is one tool, as a node sees it.
type Follower struct {
	Kind Kind
	Name string
	// Lag is the age of the newest moment that it has whole, or the time for which it has had none.
	Lag time.Duration
	// Silence is the time since its last report.
	Silence time.Duration
	// Copying means that it has no whole moment.
	Copying bool
}

// CleanName makes any text a name, which can stand in a line of INFO.
func CleanName(text string) string {
	name := strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' || strings.ContainsRune(",='\"\\`", r) {
			return '_'
		}
		return r
	}, text)
	return cmp.Or(name[max(0, len(name)-MaxName):], "_")
}

type identity struct {
	kind Kind
	name string
}

type entry struct {
	// reached is when it began to copy, while it does.
	heard, reached time.Time
	copying        bool
}

// Table is safe for concurrent use.
type Table struct {
	started time.Time
	mu      sync.Mutex
	entries map[identity]entry
}

// NewTable returns an empty Table.
func NewTable(now time.Time) *Table { return &Table{started: now, entries: map[identity]entry{}} }

// Report notes that a follower has every change up to a time or, if that is zero, no whole moment.
func (t *Table) Report(now time.Time, kind Kind, name string, reached time.Time) error {
	if memory[kind] == 0 || name != CleanName(name) {
		return errors.New("a follower is a standby, backup, changes or source, and its name has 1 to 200 printable ASCII characters, with no space, comma, quote or equals sign")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	id := identity{kind, name}
	old, known := t.entries[id]
	if !known && len(t.entries) == Limit {
		delete(t.entries, slices.MinFunc(slices.Collect(maps.Keys(t.entries)), func(a, b identity) int { return t.entries[a].heard.Compare(t.entries[b].heard) }))
	}
	t.entries[id] = entry{heard: now, reached: cmp.Or(reached, old.reached, now), copying: reached.IsZero()}
	return nil
}

// Forget drops the followers of a name.
func (t *Table) Forget(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.entries, func(id identity, _ entry) bool { return id.name == name && id.kind != Source })
}

// List returns those that follow this cluster, by kind and name.
func (t *Table) List(now time.Time) (all []Follower) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, e := range t.entries {
		if id.kind != Source && now.Sub(e.heard) <= memory[id.kind] {
			all = append(all, e.describe(now, id))
		}
	}
	slices.SortFunc(all, func(a, b Follower) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return all
}

// Source describes the feed from an address into this cluster, which has been a standby
// since a time. Until a tool reports, its lag is the least that it can be.
func (t *Table) Source(now time.Time, address string, since time.Time) Follower {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := identity{Source, CleanName(address)}
	if since.Before(t.started) {
		since = t.started
	}
	if e := t.entries[id]; e.heard.After(since) {
		return e.describe(now, id)
	}
	return entry{heard: since, reached: since}.describe(now, id)
}

func (e entry) describe(now time.Time, id identity) Follower {
	f := Follower{Kind: id.kind, Name: id.name, Lag: max(0, e.heard.Sub(e.reached)), Silence: max(0, now.Sub(e.heard)), Copying: e.copying}
	if f.Silence > 2*Interval { // Until then it has most likely gone on.
		f.Lag += f.Silence
	}
	return f
}
