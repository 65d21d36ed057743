package acl

import (
	"slices"

	"shoal/internal/base/glob"
)

// Access is what is done to a key. With neither bit, as for STRLEN, any pattern
// that matches will do.
type Access uint8

// The kinds of access.
const (
	Read Access = 1 << iota
	Write
)

// Request is what a command is about to do.
type Request struct {
	// Command is an index in the catalog.
	Command int
	Args    [][]byte
	// Needs has an element for each of Keys.
	Keys  [][]byte
	Needs []Access
	// ReadsAnyKey is for a request that finds its keys as it runs.
	ReadsAnyKey bool
	// Databases are those that it uses or selects, and AllDatabases means any.
	Databases    []int
	AllDatabases bool
	Channels     [][]byte
	// Patterns means that Channels are patterns, which a rule must spell exactly.
	Patterns bool
}

// Reason is why something was refused.
type Reason uint8

// The reasons. Of two selectors, the one with the later reason came closer.
const (
	Allowed Reason = iota
	DeniedDatabase
	DeniedCommand
	DeniedKey
	DeniedChannel
	DeniedLogin
)

// String returns the name that ACL LOG gives the reason.
func (r Reason) String() string {
	return [...]string{"", "database", "command", "key", "channel", "auth"}[r]
}

// Check says whether the rules allow a request. at is the index of the database, the key or the
// channel that they do not. It allocates nothing.
func (r *Rules) Check(request *Request) (reason Reason, at int) {
	for i := range r.selectors {
		why, index := r.selectors[i].check(request)
		if why == Allowed {
			return Allowed, 0
		}
		if why > reason || why == reason && index > at {
			reason, at = why, index
		}
	}
	return reason, at
}

// MayListen reports whether a subscription that stands may go on.
func (r *Rules) MayListen(channel string, pattern bool) bool {
	return slices.ContainsFunc(r.selectors, func(s Selector) bool { return s.allowsChannel([]byte(channel), pattern) })
}

func (s *Selector) check(r *Request) (reason Reason, at int) {
	if !s.allDatabases {
		if at = slices.IndexFunc(r.Databases, func(n int) bool { return !slices.Contains(s.databases, n) }); at >= 0 || r.AllDatabases {
			return DeniedDatabase, max(at, 0)
		}
	}
	if !s.commands.allows(r) {
		return DeniedCommand, 0
	}
	for i, key := range r.Keys {
		if !s.allowsKey(key, r.Needs[i]) {
			return DeniedKey, i
		}
	}
	if r.ReadsAnyKey && !s.grantsEverywhere(Read) {
		return DeniedKey, 0
	}
	for i, channel := range r.Channels {
		if !s.allowsChannel(channel, r.Patterns) {
			return DeniedChannel, i
		}
	}
	return Allowed, 0
}

func (s *Selector) allowsKey(key []byte, need Access) bool {
	for i := range s.keys {
		if p := &s.keys[i]; p.grants&need == need && p.matches(key) {
			return true
		}
	}
	return s.allKeys
}

func (s *Selector) allowsChannel(channel []byte, pattern bool) bool {
	return s.allChannels || slices.ContainsFunc(s.channels, func(allowed string) bool {
		if pattern {
			return allowed == string(channel)
		}
		return glob.Match(allowed, channel)
	})
}

func (s *Selector) allowsEverything() bool {
	return s.commands.base && len(s.commands.rules) == 0 && s.allKeys && s.allChannels && s.allDatabases
}
