package shard

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// Token is what a replica shows its master: who it is, and the term that it means
// to follow.
type Token struct {
	Term    Term
	Replica topology.Member
}

// String spells the token as one word.
func (t Token) String() string {
	return fmt.Sprintf("%s:%d:%s:%d", t.Term.Shard, t.Term.Epoch, t.Replica.ID, t.Replica.Incarnation)
}

// ParseToken reads what Token.String wrote.
func ParseToken(text string) (Token, error) {
	var t Token
	_, err := fmt.Sscanf(strings.ReplaceAll(text, ":", " "), "%s %d %s %d",
		&t.Term.Shard, &t.Term.Epoch, &t.Replica.ID, &t.Replica.Incarnation)
	if err != nil {
		return Token{}, errors.New("malformed shard member token")
	}
	return t, nil
}

// Progress is how much of the log a linked replica has.
type Progress struct {
	Replica topology.Member
	Acked   replog.Position
	// Arrivals counts its reports of a large record that is still arriving.
	Arrivals int
}

// Acks turns the acknowledgements of a master's replicas into movements of its
// gate (rule 1), without passing through the Machine. It is safe for concurrent use.
type Acks struct {
	gate    *replog.Gate
	changed func()

	mu    sync.Mutex
	term  Term // zero while closed
	links []*Link
	holds map[topology.Member]*replog.Hold
}

// NewAcks returns closed Acks. It calls changed, which must not block, when a link
// starts or stops counting.
func NewAcks(gate *replog.Gate, changed func()) *Acks {
	return &Acks{gate: gate, changed: changed, holds: map[topology.Member]*replog.Hold{}}
}

// Open admits the replicas of a term.
func (a *Acks) Open(term Term) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.term, a.links = term, nil
}

// Close admits nobody, ignores the links admitted so far, and waits for no replica.
func (a *Acks) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.term, a.links = Term{}, nil
	for _, hold := range a.holds {
		hold.Release()
	}
	clear(a.holds)
}

// errNotLeading refuses a replica.
var errNotLeading = errors.New("this node is not serving as the master of that shard and epoch")

// Admit accepts a replication link. One with the zero Token, such as a Redis
// replica's, is served but never counts.
func (a *Acks) Admit(token Token) (*Link, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	link := &Link{acks: a, replica: token.Replica, acked: unknown}
	switch {
	case a.term == Term{}:
		return nil, errNotLeading
	case token == Token{}:
		return link, nil
	case token.Term != a.term:
		return nil, errNotLeading
	}
	// Another link from the replica stays: nothing says which of the two is live.
	a.links = append(a.links, link)
	return link, nil
}

// Await makes the gate wait for a replica.
func (a *Acks) Await(replica topology.Member) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var at replog.Position
	for _, link := range a.links {
		if link.replica == replica {
			at = max(at, link.acked)
		}
	}
	a.holds[replica] = a.gate.Hold(at)
}

// Release ends an Await.
func (a *Acks) Release(replica topology.Member) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if hold := a.holds[replica]; hold != nil {
		hold.Release()
		delete(a.holds, replica)
	}
}

// AppendProgress appends the links that have acknowledged something.
func (a *Acks) AppendProgress(to []Progress) []Progress {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, link := range a.links {
		if link.acked != unknown {
			to = append(to, Progress{link.replica, link.acked, link.arrivals})
		}
	}
	return to
}

// Link is one connection from a replica.
type Link struct {
	acks    *Acks
	replica topology.Member
	// acks.mu guards these.
	acked    replog.Position
	arrivals int
}

// Arriving records that the replica is taking in a record too large to acknowledge yet.
func (l *Link) Arriving() {
	l.acks.mu.Lock()
	defer l.acks.mu.Unlock()
	l.arrivals++
}

// Acked records that the replica has the log up to p.
func (l *Link) Acked(p replog.Position) {
	a := l.acks
	a.mu.Lock()
	defer a.mu.Unlock()
	if p <= l.acked || !slices.Contains(a.links, l) {
		return
	}
	if l.acked == unknown {
		a.changed()
	}
	l.acked = p
	if hold := a.holds[l.replica]; hold != nil {
		hold.Advance(p)
	}
}

// Close records that the connection has ended. The gate goes on waiting.
func (l *Link) Close() {
	a := l.acks
	a.mu.Lock()
	defer a.mu.Unlock()
	a.links = slices.DeleteFunc(a.links, func(other *Link) bool { return other == l })
	a.changed()
}
