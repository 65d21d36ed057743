package activity

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// maxSpikes is how many seconds with a spike are kept for each event.
const maxSpikes = 160

// Event is a kind of work that can keep clients waiting.
type Event string

// The events.
const (
	SlowEvent Event = "command"
	// FastEvent is a command with the fast flag.
	FastEvent Event = "fast-command"
	// RoundEvent is one round of an event loop, from its first command to its last reply.
	RoundEvent Event = "eventloop"
)

// Spike is the longest of an event's spikes within one second.
type Spike struct {
	Second int64 // in Unix time
	Took   time.Duration
}

// History is what is known of one event's spikes.
type History struct {
	Event  Event
	Recent []Spike // oldest first, and never empty
	// These cover all since the last reset.
	Longest, Sum time.Duration
	Count        int64
}

// Spikes is the latency monitor.
type Spikes struct {
	mu     sync.Mutex
	events map[Event]History
}

// Note records an event that has just ended, if it reached the threshold and that is not 0.
func (s *Spikes) Note(event Event, took, threshold time.Duration) {
	if threshold > 0 && took >= threshold {
		s.add(event, Spike{time.Now().Unix(), took.Truncate(time.Millisecond)})
	}
}

func (s *Spikes) add(event Event, spike Spike) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.events[event]
	h.Event, h.Longest, h.Sum, h.Count = event, max(h.Longest, spike.Took), h.Sum+spike.Took, h.Count+1
	if n := len(h.Recent); n > 0 && h.Recent[n-1].Second == spike.Second {
		h.Recent[n-1].Took = max(h.Recent[n-1].Took, spike.Took)
	} else {
		h.Recent = append(h.Recent[max(0, n+1-maxSpikes):], spike)
	}
	if s.events == nil {
		s.events = map[Event]History{}
	}
	s.events[event] = h
}

// All returns the events that have had spikes, in the order of their names.
func (s *Spikes) All() []History {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []History
	for _, event := range slices.Sorted(maps.Keys(s.events)) {
		h := s.events[event]
		h.Recent = slices.Clone(h.Recent)
		all = append(all, h)
	}
	return all
}

// Reset forgets the given events, or all if none is given, and returns how many had spikes.
func (s *Spikes) Reset(events ...Event) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.events)
	maps.DeleteFunc(s.events, func(event Event, _ History) bool { return len(events) == 0 || slices.Contains(events, event) })
	return before - len(s.events)
}
