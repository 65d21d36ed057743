package lua

import (
	"errors"
	"math"
)

// ErrMemory ends a run that needs more than its limit.
var ErrMemory = errors.New("not enough memory")

// MaxMemory is the highest limit. It keeps the objects of one type within the slots
// that a Value can name.
const MaxMemory = 1 << 30

// What objects take, in bytes, with their entries in a slab.
const (
	valueSize   = 8
	nodeSize    = 24
	textSize    = 96
	tableSize   = 104
	closureSize = 96
	upvalueSize = 64
	frameSize   = 80
	threadSize  = 128

	// leastGarbage is the least growth between two collections.
	leastGarbage = 256 << 10
)

// account counts a State's bytes.
type account struct {
	// used includes garbage, up to the next collection.
	used int
	// settled is what was used at the last Reset. Of that, exempt does not count against a run.
	settled, exempt int
	// A run may hold allowance without asking its host, granted at present, and never more than limit.
	allowance, granted, limit int
	// threshold is the use at which to collect.
	threshold int
	// ceiling is the use at which charge must look at all these.
	ceiling int
}

func (a *account) setCeiling() { a.ceiling = min(a.threshold, a.exempt+a.granted) }

// setThreshold lets the heap double, or take most of what the limit leaves.
func (a *account) setThreshold() {
	left := a.limit - (a.used - a.exempt)
	a.threshold = a.used + min(a.used+leastGarbage, max(left/4*3, a.limit/64))
}

// charge must precede the taking of so many bytes. It may collect, but frees neither
// a name nor what was made since the last safe point.
func (s *State) charge(size int) {
	s.steps -= size >> 6
	if s.used += size; s.used > s.ceiling {
		s.overdraw(size)
	}
}

func (s *State) overdraw(size int) {
	if s.used > s.threshold {
		s.threshold, s.due = math.MaxInt, true
	}
	if need := s.used - s.exempt; need > s.granted {
		if ask := s.withSlack(need); need <= s.limit && s.Host.Allow(ask) {
			s.granted = ask
		} else {
			s.used -= size
			s.await(size)
			s.used += size
		}
	}
	s.setCeiling()
}

// withSlack adds enough to a need that the host is seldom asked.
func (s *State) withSlack(need int) int {
	return min(need+min(need/8, s.limit/64)+4096, s.limit)
}

// await finds out what the run really holds, and waits until it may take more.
func (s *State) await(more int) {
	if more > s.limit {
		s.Halt(ErrMemory)
	}
	s.collect(false)
	held := max(s.used-s.exempt, 0)
	if held+more > s.limit {
		s.Halt(ErrMemory)
	}
	ask := s.withSlack(held + more)
	if err := s.Host.Await(held, ask-held); err != nil {
		s.Halt(err)
	}
	s.granted = ask
}

// Reserve says that the caller is about to hold so many bytes outside the State, for
// a moment. It ends the run if they do not fit.
func (s *State) Reserve(size int) {
	s.charge(size)
	s.used -= size
}

// safePoint may be called when all values in use are on a stack or can be reached from one.
func (s *State) safePoint() {
	if s.steps < 0 {
		s.poll()
	}
	s.due = false
	s.unpin()
	if s.threshold == math.MaxInt {
		s.collect(true)
	}
}

func (s *State) unpin() {
	s.texts.pinned, s.tables.pinned, s.closures.pinned = len(s.texts.young), len(s.tables.young), len(s.closures.young)
	s.upvalues.pinned, s.threads.pinned = len(s.upvalues.young), len(s.threads.young)
}

// Reset must follow each Run. Unless the run has stored a value in something older
// than itself, all that it has made is freed at once, without a collection.
func (s *State) Reset() {
	s.trimStack()
	s.trimBuffers()
	if s.thrown = Nil; s.escaped {
		s.keepYoung()
		return
	}
	s.threads.dropYoung(s, (*State).releaseThread) // first, as it closes upvalues
	s.upvalues.dropYoung(s, (*State).releaseUpvalue)
	s.closures.dropYoung(s, (*State).releaseClosure)
	s.tables.dropYoung(s, (*State).releaseTable)
	s.texts.dropYoung(s, (*State).releaseText)
	s.used = s.settled
}

func (s *State) keepYoung() {
	s.texts.keepYoung(func(t *text) { t.old = true })
	s.tables.keepYoung(func(t *Table) { t.guard = max(t.guard, old) })
	s.closures.keepYoung(func(*closure) {})
	s.upvalues.keepYoung(func(u *upvalue) { u.old = true })
	s.threads.keepYoung(func(t *thread) { t.old = true })
	s.settled, s.escaped = s.used, false
}

// Keep makes v outlast the run, for as long as the State does.
func (s *State) Keep(v Value) { s.kept, s.escaped = append(s.kept, v), true }

// Clear frees all that runs have left, so that the State is as good as new. It returns
// false, and does nothing, if there is too much for that to be cheap.
func (s *State) Clear() bool {
	if s.used > leastGarbage || s.Bloated() {
		return false
	}
	s.kept, s.steps, s.halt, s.exempt, s.granted = s.kept[:0], math.MaxInt, nil, 0, 0
	s.collect(true)
	return true
}

// Exempt has what the State holds now not count against later runs. It returns those bytes.
func (s *State) Exempt() int {
	s.exempt = s.used
	return s.exempt
}

// keptSlots bounds the vacant slots of a State that is worth keeping, beyond one for each in use.
const keptSlots = 1 << 15

// Bloated reports whether a past run has left the State much larger than it need be.
func (s *State) Bloated() bool {
	vacant := len(s.texts.vacant) + len(s.tables.vacant) + len(s.closures.vacant) + len(s.upvalues.vacant) + len(s.threads.vacant)
	return vacant > keptSlots+s.used/upvalueSize
}
