package gossip

import (
	"container/list"
	"errors"
	"io"
	"net/netip"
	"sync"
	"time"
)

const (
	maxHandshakes = 1024
	// A host's refusals are logged once in complaintPeriod, for maxComplaints hosts.
	complaintPeriod = time.Minute
	maxComplaints   = 64
)

// lobby holds the incoming connections that have yet to say who they are. When
// it is full the oldest is closed, so that idle strangers keep no node out.
type lobby struct {
	mu      sync.Mutex
	waiting list.List // of io.Closer
}

// enter returns a function that may be called more than once.
func (l *lobby) enter(conn io.Closer) (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() == maxHandshakes {
		_ = l.waiting.Remove(l.waiting.Front()).(io.Closer).Close() //nolint:forcetypeassert // it holds nothing else
	}
	place := l.waiting.PushBack(conn)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting.Remove(place)
	}
}

type complaint struct {
	message string
	host    netip.Addr
}

// complaints keeps failures that repeat with each dial from filling the log.
type complaints struct {
	mu    sync.Mutex
	since time.Time
	made  map[complaint]bool
}

func (c *complaints) isDue(next complaint) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.made == nil || time.Since(c.since) >= complaintPeriod {
		c.since, c.made = time.Now(), map[complaint]bool{}
	}
	if c.made[next] || len(c.made) == maxComplaints {
		return false
	}
	c.made[next] = true
	return true
}

// complain tells the operator if err is one that only an operator can mend.
func (b *Bus) complain(message string, peer netip.AddrPort, err error) {
	_, twin := errors.AsType[*claimedError](err)
	if (twin || isMismatch(err) || errors.Is(err, errUntrusted)) && b.complaints.isDue(complaint{message, peer.Addr()}) {
		b.log.Warn(message, "address", peer, "reason", err)
	}
}
