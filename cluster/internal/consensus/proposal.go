package consensus

import (
	"errors"
	"slices"
	"time"

	"shoal/internal/topology"
)

// Ticket names a proposal.
type Ticket uint64

const (
	resendInterval = 100 * time.Millisecond
	// maxProposals bounds the proposals that one node has open.
	maxProposals = 4096
)

// These end a proposal without an outcome: it may still commit.
var (
	ErrNoMajority = errors.New("no majority of the voters is in reach; the change may still take effect")
	ErrLeft       = errors.New("the node has left its cluster")
)

// errBusy ends a proposal that was never sent.
var errBusy = errors.New("too many topology changes are waiting")

type proposal struct {
	Proposal
	deadline, nextSend time.Duration
	// outcome waits for the topology that it holds for.
	outcome *Outcome
	// purpose is set on the Core's own proposals, which the host does not hear of.
	purpose string
	then    func(error)
}

// Propose asks for changes to be committed, all or none. Host.Finished reports
// nil once this node has applied them, or a topology.Refusal, or that the
// timeout has passed; it may do so before Propose returns. A proposal of no
// changes finishes once this node has caught up with the leader.
func (c *Core) Propose(now, timeout time.Duration, changes ...topology.Change) Ticket {
	ticket := c.newTicket()
	c.ProposeAs(now, timeout, ticket, changes...)
	return ticket
}

// ProposeAs is Propose under a random ticket that the caller has drawn.
func (c *Core) ProposeAs(now, timeout time.Duration, ticket Ticket, changes ...topology.Change) {
	c.step(now, func() {
		if len(c.proposals) >= maxProposals {
			c.finished = append(c.finished, result{ticket, errBusy})
			return
		}
		// A leader that cannot read the changes could not even refuse them.
		if err := c.topology().CheckLevel(changes...); err != nil {
			c.finished = append(c.finished, result{ticket, err})
			return
		}
		if c.seeksOffice(changes) {
			c.proveDisk()
		}
		c.open(&proposal{Proposal: Proposal{Ticket: ticket, Changes: changes}, deadline: now + timeout})
	})
}

// pursue opens a proposal of the Core's own, unless one is open for the purpose.
func (c *Core) pursue(purpose string, then func(error), changes ...topology.Change) {
	if len(c.proposals) < maxProposals && !slices.ContainsFunc(c.proposals, func(p *proposal) bool { return p.purpose == purpose }) {
		c.open(&proposal{
			Proposal: Proposal{Ticket: c.newTicket(), Changes: changes},
			deadline: c.now + 5*electionTimeout, purpose: purpose, then: then,
		})
	}
}

func (c *Core) newTicket() Ticket { return Ticket(c.rand.Uint64()) }

func (c *Core) open(p *proposal) {
	c.proposals = append(c.proposals, p)
	c.forward(p)
}

func (c *Core) forward(p *proposal) {
	if c.stream.leader != "" && p.outcome == nil {
		p.nextSend = c.now + resendInterval
		c.send(c.stream.leader, Message{Proposal: new(p.Proposal)})
	}
}

func (c *Core) tickProposals() {
	for _, p := range c.proposals {
		if c.now >= p.nextSend {
			c.forward(p)
		}
	}
}

func (c *Core) onOutcome(outcome Outcome) {
	for _, p := range c.proposals {
		if p.Ticket == outcome.Ticket {
			p.outcome = &outcome
		}
	}
	if outcome.Offsets != nil {
		c.stream.offsets = outcome.Offsets
	}
}

func (c *Core) finishProposals() {
	c.proposals = slices.DeleteFunc(c.proposals, func(p *proposal) bool {
		switch known := p.outcome != nil && p.outcome.Version <= c.Topology().Version; {
		case slices.Contains(c.shown.Snapshot.Recent, p.Ticket), known && p.outcome.Refusal == "":
			c.finish(p, nil)
		case known:
			c.finish(p, p.outcome.Refusal)
		case c.now >= p.deadline:
			c.finish(p, ErrNoMajority)
		default:
			return false
		}
		return true
	})
}

func (c *Core) finish(p *proposal, err error) {
	if p.purpose == "" {
		c.finished = append(c.finished, result{p.Ticket, err})
	} else if p.then != nil {
		p.then(err)
	}
}
