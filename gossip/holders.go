package gossip

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/pulse"
)

// holder is the one process that this node talks to under a peer's id.
type holder struct {
	// ctx ends when another process takes the id, and with it every connection of this one.
	ctx     context.Context
	replace context.CancelFunc
	streams atomic.Int32
	heard   atomic.Pointer[time.Time]
	// silent says that a link or memberlist has given up on it since it was last heard.
	silent atomic.Bool
}

func (h *holder) hear() {
	h.heard.Store(new(time.Now()))
	h.silent.Store(false)
}

func (h *holder) heardWithin(d time.Duration) bool {
	heard := h.heard.Load()
	return heard != nil && time.Since(*heard) < d
}

// seat is a peer's id, and who holds it.
type seat struct {
	// turn is held while a second process is vetted, so that those come one at a time.
	turn sync.Mutex

	mu     sync.Mutex
	peer   Peer // the holder's newest announcement
	holder *holder
	// rumour is the newest announcement of a second process that waits to be followed up.
	rumour *Peer
}

func (s *seat) occupant() (Peer, *holder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peer, s.holder
}

// claimedError refuses a process whose twin is reachable and keeps the id.
type claimedError struct{ by claim }

func (e *claimedError) Error() string {
	return "a process at " + e.by.Peer.Addr.String() + " already has the id of node " + e.by.Peer.ID
}

var (
	errStillHeard = errors.New("another process with the node's id was heard a moment ago")
	errBookFull   = errors.New("the address book is full")
)

// seatOf returns the seat of p's id, which starts with the process in the address book, or else with p.
func (b *Bus) seatOf(p Peer) *seat {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.seats[p.ID]
	if s == nil && len(b.seats) < maxPeers {
		if known, found := b.book.lookup(p.ID); found {
			p = known
		}
		s = &seat{peer: p, holder: newHolder()}
		b.seats[p.ID] = s
	}
	return s
}

func newHolder() *holder {
	h := new(holder)
	h.ctx, h.replace = context.WithCancel(context.Background())
	return h
}

// give makes p the holder. The caller holds s.mu.
func (s *seat) give(p Peer) *holder {
	s.holder.replace()
	s.peer, s.holder = p, newHolder()
	return s.holder
}

// uncontested returns p's holder if nobody need be asked: p has the seat, or has
// restarted at the address of a process whose connections have all ended.
func (s *seat) uncontested(p Peer) *holder {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch newer := p.Version > s.peer.Version; {
	case p.sameProcess(s.peer):
		if newer {
			s.peer = p
		}
		return s.holder
	case newer && p.Addr == s.peer.Addr && s.holder.streams.Load() == 0:
		return s.give(p)
	}
	return nil
}

// vet makes p the holder of its id, unless a twin of it is reachable and has the better claim.
func (b *Bus) vet(p Peer) (*holder, error) {
	s := b.seatOf(p)
	if s == nil {
		return nil, errBookFull
	}
	if h := s.uncontested(p); h != nil {
		return h, nil
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	for {
		if h := s.uncontested(p); h != nil {
			return h, nil
		}
		first, h := s.occupant()
		if err := b.displace(first, h, p); err != nil {
			b.complain("Refused a process that has the id of a running node", p.Addr, err)
			return nil, err
		}
		if next := s.passOn(h, p); next != nil {
			return next, nil
		}
	}
}

// passOn gives p the seat, or returns nil if h has lost it already, or p has it. Another
// connection of p may have found it uncontested.
func (s *seat) passOn(h *holder, p Peer) *holder {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holder != h || p.sameProcess(s.peer) {
		return nil
	}
	return s.give(p)
}

// displace returns nil once first is out of the way of second.
func (b *Bus) displace(first Peer, h *holder, second Peer) error {
	held, err := claim{}, context.DeadlineExceeded
	if !h.silent.Load() || h.heardWithin(b.timeout) {
		held, err = b.probe(first.Addr, second)
	}
	switch {
	case err == nil && held.Peer.sameProcess(second):
		return nil
	case err == nil:
		// The greeting of second may have waited for longer than its sender lived.
		rival, err := b.probe(second.Addr, held.Peer)
		if rival.Standing == unyielding {
			rival.Standing = starting // Peers can keep it out, which is all that can be done with it.
		}
		if err != nil || !rival.Peer.sameProcess(second) || !rival.beats(held) {
			return &claimedError{held}
		}
		if risen, stays := b.challenge(first.Addr, rival); stays {
			return &claimedError{risen}
		}
		return nil
	case !stateAfter(err).Gone() && h.streams.Load() > 0 && h.heardWithin(b.timeout):
		return errStillHeard
	case second.Version <= first.Version:
		// It is a twin that has outlived a later one, or else a greeting from the past.
		rival, err := b.probe(second.Addr, second)
		if err == nil && !rival.Peer.sameProcess(second) {
			err = errReplaced
		}
		return err
	}
	return nil
}

// attach vets the process at the far end of a stream, enters it in the address book,
// and makes the stream end if another process takes its id.
func (b *Bus) attach(s *stream, p Peer) error {
	h, err := b.vet(p)
	if err != nil {
		return err
	}
	h.hear()
	h.streams.Add(1)
	keep := closeWhenDone(h.ctx, s.socket)
	s.holder = h
	s.detach = sync.OnceFunc(func() {
		keep()
		h.streams.Add(-1)
	})
	if b.admit(p.ID) {
		b.enter(p, true)
	}
	return nil
}

// hearOf takes an announcement that did not come from the process itself. If that is
// a second process, the announcement counts only once the first is out of the way.
func (b *Bus) hearOf(p Peer) {
	if known, found := b.book.lookup(p.ID); found && p.Version <= known.Version {
		return
	}
	s := b.seatOf(p)
	if s == nil {
		return
	}
	if s.uncontested(p) != nil {
		b.enter(p, false)
		return
	}
	if s.addRumour(p) {
		b.spawn(func() { b.followRumours(s, p) })
	}
}

// addRumour reports whether p is the only one, which the caller must then follow.
func (s *seat) addRumour(p Peer) (first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if first = s.rumour == nil; first || p.Version > s.rumour.Version {
		s.rumour = &p
	}
	return first
}

// nextRumour returns the rumour that has come since done, if any.
func (s *seat) nextRumour(done Peer) *Peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if *s.rumour == done {
		s.rumour = nil
	}
	return s.rumour
}

func (b *Bus) followRumours(s *seat, first Peer) {
	for p := &first; p != nil; p = s.nextRumour(*p) {
		_, err := b.vet(*p)
		// Gossip may not repeat itself for a long time, so a holder that has just fallen silent is outwaited.
		for began := time.Now(); errors.Is(err, errStillHeard) && time.Since(began) < 2*b.timeout && b.ctx.Err() == nil; {
			_ = pulse.SleepUntil(b.ctx, maxBackoff, nil)
			_, err = b.vet(*p)
		}
		if err == nil && b.admit(p.ID) {
			b.enter(*p, false)
		}
	}
}

// setSilent notes that a link or memberlist has given up on a process, or has found it again.
func (b *Bus) setSilent(p Peer, silent bool) {
	if _, known := b.Lookup(p.ID); !known {
		return
	}
	if s := b.seatOf(p); s != nil {
		if held, h := s.occupant(); held.Addr == p.Addr {
			h.silent.Store(silent)
		}
	}
}
