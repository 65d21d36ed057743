package gossip

import (
	"errors"
	"net/netip"
	"sync"
	"time"
)

const (
	// A host's refusals are logged once in complaintPeriod, for maxComplaints hosts.
	complaintPeriod = time.Minute
	maxComplaints   = 64
)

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
