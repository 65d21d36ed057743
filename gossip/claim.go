package gossip

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"

	"shoal/internal/base/pulse"
	"shoal/internal/base/version"
)

// Two processes have one id when a node's directory is copied. They are twins, and
// one must go. This file is a process's defence of its own id, and holders.go is
// what its peers do.
//
// Only a process itself decides to go, on seeing a claim that beats its own and
// that the other has just made. Claims are totally ordered, and a process's claim
// only rises. So of two twins, at most one goes.

// claimService names the greetings about ids. They carry no request. Protocol 1
// refuses them as it does any unknown service, and takes no note of the dialler.
const claimService = "claim"

// standing is how far a process has come with its claim.
type standing uint8

const (
	// starting takes no part in the cluster yet.
	starting standing = iota
	running
	// confirmed has been told by half of its witnesses that they reach no twin.
	confirmed
	// unyielding is what others make of a process that would not go if asked.
	unyielding
)

// claim is a process's claim to its id.
type claim struct {
	Peer     Peer     `json:"peer"`
	Standing standing `json:"standing"`
}

// beats orders the claims to one id. The first to start keeps it, unless the second
// was confirmed too: the cluster then gave up on the first, and has gone on without it.
func (c claim) beats(other claim) bool {
	if c.Standing != other.Standing {
		return c.Standing > other.Standing
	}
	return (c.Peer.Process > other.Peer.Process) == (c.Standing == confirmed)
}

// newProcess returns a Peer.Process. They sort by the time of their start.
func newProcess(firstVersion uint64) string {
	return fmt.Sprintf("%016x%08x", firstVersion, rand.Uint32())
}

// twinError says that another running process has this node's id.
type twinError struct{ Twin Peer }

func (e *twinError) Error() string {
	return fmt.Sprintf("node %s is already running at %s, so one directory is a copy of the other. "+
		"To add a node, start it on an empty directory; to move this one, stop that process first",
		e.Twin.ID, netip.AddrPortFrom(e.Twin.Addr.Addr(), e.Twin.ClientPort))
}

// claimant is the state of this process's claim.
type claimant struct {
	mu       sync.Mutex
	standing standing
	// lost is closed once err is set.
	lost chan struct{}
	err  error
	// facing lets one rumour of a twin be followed at a time.
	facing sync.Mutex
}

// Lost is closed once a twin has won this node's id. The bus has then broken every
// link and makes no more, and the process must stop.
func (b *Bus) Lost() <-chan struct{} { return b.claimant.lost }

// Err names the twin once Lost is closed, and is nil before.
func (b *Bus) Err() error {
	b.claimant.mu.Lock()
	defer b.claimant.mu.Unlock()
	return b.claimant.err
}

func (b *Bus) standing() standing {
	b.claimant.mu.Lock()
	defer b.claimant.mu.Unlock()
	return b.claimant.standing
}

// rise raises the standing, unless the id is lost.
func (b *Bus) rise(to standing) error {
	c := &b.claimant
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.standing = max(c.standing, to)
	}
	return c.err
}

// contest gives up the id if a twin's claim beats this process's, and reports whether it is lost.
func (b *Bus) contest(rival claim) (lost bool) {
	c, self := &b.claimant, b.Self()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil && rival.Peer.ID == self.ID && rival.Peer.Process != self.Process && rival.beats(claim{self, c.standing}) {
		c.err = &twinError{rival.Peer}
		b.halt()
		close(c.lost)
	}
	return c.err != nil
}

// claimID looks for a twin at the node's former addresses and through its witnesses,
// and returns once the process may take part. One that has not moved may at once: its
// own port was free, and its peers refuse it if they reach a twin.
func (b *Bus) claimID(former []netip.AddrPort, witnesses func() []string) error {
	var searched sync.WaitGroup
	for _, addr := range former {
		searched.Add(1)
		b.tasks.Go(func() { b.watch(addr, sync.OnceFunc(searched.Done)) })
	}
	cleared, asked := make(chan struct{}), make(chan struct{})
	b.tasks.Go(func() {
		granted := b.canvass(witnesses(), sync.OnceFunc(func() { close(cleared) }))
		searched.Wait()
		close(asked)
		for ; !granted && b.ctx.Err() == nil; granted = b.canvass(witnesses(), func() {}) {
			_ = pulse.SleepUntil(b.ctx, pulse.Until(b.pace), nil)
		}
		if granted {
			_ = b.rise(confirmed) // Lost reports it.
		}
	})
	if len(former) > 0 {
		select {
		case <-cleared:
		case <-asked:
		}
	}
	return b.rise(running)
}

// canvass asks the witnesses whether they reach a twin, and reports whether half of
// them reach none. As soon as most have said so it calls cleared: a twin that asks too
// then has a witness in common with this process.
func (b *Bus) canvass(witnesses []string, cleared func()) bool {
	answers := make(chan bool, len(witnesses))
	var asking sync.WaitGroup
	defer asking.Wait()
	for _, id := range witnesses {
		asking.Go(func() {
			witness, known := b.Lookup(id)
			if !known {
				answers <- false
				return
			}
			w, err := b.inquire(witness.Addr, hello{To: id})
			if w.Twin != nil {
				b.contest(*w.Twin)
			}
			answers <- err == nil && w.From.ID == id && w.Refusal == ""
		})
	}
	granted := 0
	for range witnesses {
		if <-answers {
			granted++
		}
		if 2*granted > len(witnesses) && b.rise(confirmed) == nil {
			cleared()
		}
	}
	return granted > 0 && 2*granted >= len(witnesses)
}

// watch tries a former address until something answers there, since a twin that is
// frozen or cut off may return. It calls tried after each attempt.
func (b *Bus) watch(addr netip.AddrPort, tried func()) {
	for {
		err := b.face(addr)
		if tried(); err == nil || b.ctx.Err() != nil || !stateAfter(err).silent() {
			return
		}
		_ = pulse.SleepUntil(b.ctx, pulse.Until(b.pace), nil)
	}
}

// face settles which of this process and a twin at addr keeps the id, if there is one.
func (b *Bus) face(addr netip.AddrPort) error {
	self := b.Self()
	twin, err := b.probe(addr, self)
	if err != nil || twin.Peer.Process == self.Process || b.contest(twin) {
		return err
	}
	if risen, stays := b.challenge(addr, claim{self, b.standing()}); stays {
		b.contest(risen)
	} else {
		b.outrank(twin.Peer)
	}
	return nil
}

// hearOfSelf takes word of this node's id. If it outranks this process's own
// announcement, then it is of a twin, or of an earlier run whose clock was ahead.
func (b *Bus) hearOfSelf(p Peer) {
	if self := b.Self(); p.Version <= self.Version || p.Process == self.Process {
		return
	}
	b.spawn(func() {
		if b.claimant.facing.TryLock() {
			defer b.claimant.facing.Unlock()
			_ = b.face(p.Addr) // A twin that is out of reach is left to the peers.
			b.outrank(p)
		}
	})
}

// outrank makes this process's announcement replace another's in every address book.
func (b *Bus) outrank(other Peer) {
	if b.book.outrank(other.Version) {
		b.members.wake()
	}
}

// probe returns the claim of the process at addr, as it counts against the rival's. It
// fails unless that has the rival's id.
func (b *Bus) probe(addr netip.AddrPort, rival Peer) (claim, error) {
	w, err := b.inquire(addr, hello{})
	if w.From.ID != rival.ID {
		if err == nil {
			err = errReplaced
		}
		return claim{}, err
	}
	// What another cluster confirms counts for nothing in this one.
	if w.protocol < version.Claims || w.From.Cluster != rival.Cluster {
		return claim{w.From, unyielding}, nil
	}
	return claim{w.From, w.Standing}, nil
}

// challenge shows the process at addr a claim that beat its own a moment ago. It
// breaks its links and hangs up, unless its claim has risen since.
func (b *Bus) challenge(addr netip.AddrPort, rival claim) (risen claim, stays bool) {
	w, err := b.inquire(addr, hello{Rival: &rival})
	return claim{w.From, w.Standing}, err == nil && w.From.ID == rival.Peer.ID && w.Refusal == ""
}

// inquire trades greetings of the claim service. A host that is gone must not hold up
// a node that has moved, so it has little time to accept the connection. A process
// that is slow has the whole timeout to answer.
func (b *Bus) inquire(addr netip.AddrPort, h hello) (welcome, error) {
	const connectShare = 20
	h.Service = claimService
	s, w, err := b.shakeHands(b.ctx, addr, h, b.timeout/connectShare)
	if err == nil {
		_ = s.Close()
	}
	return w, err
}

// answerClaim serves the claim service. A greeting with To asks this node as a
// witness, one with Rival challenges it, and any other asks who it is.
func (b *Bus) answerClaim(h hello) error {
	switch {
	case h.Rival != nil && b.contest(*h.Rival):
		return context.Canceled
	case h.To == "":
		return nil
	}
	if err := b.refusal(h); err != nil {
		return err
	}
	_, err := b.vet(h.From)
	return err
}

// formerAddresses returns where earlier runs of a node were, but for where it is.
func formerAddresses(self Peer, known []Peer) (former []netip.AddrPort) {
	for _, p := range known {
		if p.ID == self.ID && p.Addr != self.Addr && p.validate() == nil && !slices.Contains(former, p.Addr) {
			former = append(former, p.Addr)
		}
	}
	return former
}
