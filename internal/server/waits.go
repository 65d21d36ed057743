package server

import (
	"slices"
	"sync"
	"time"
)

// WaitBounds are the upper bounds of the classes in Waits.
var WaitBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, time.Second, 5 * time.Second,
}

// Waits counts the replies that the gate has held, from the start of the round
// that made them to the start of the round that sent them. Those of a pipeline that
// ran together count once.
type Waits struct {
	// Counts ends with the waits above the last bound.
	Counts [len(WaitBounds) + 1]int64
	Sum    time.Duration
}

func (w *Waits) add(wait time.Duration) {
	class, _ := slices.BinarySearch(WaitBounds[:], wait)
	w.Counts[class]++
	w.Sum += wait
}

// sharedWaits is where the loops leave their counts.
type sharedWaits struct {
	mu    sync.Mutex
	total Waits
}

func (s *sharedWaits) take(w *Waits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for class, n := range w.Counts {
		s.total.Counts[class] += n
	}
	s.total.Sum += w.Sum
	*w = Waits{}
}

// GateWaits returns the waits since the start.
func (s *Server) GateWaits() Waits {
	s.waits.mu.Lock()
	defer s.waits.mu.Unlock()
	return s.waits.total
}
