package crossshard

import (
	"time"

	"shoal/internal/engine/twophase"
	"shoal/internal/topology"
)

// An answer can be lost without the home's knowing: a participant may fail to connect to it, or
// be paused while a vote waits at its gate. Since the home holds locks, it asks after a silence.

// owes reports whether a shard has yet to end its part of the round. It needs the Service's lock.
func (a *Attempt) owes(p *part) bool {
	return p.awaited && (p.answer == nil || p.answer.voting && !a.service.machine.HasVoted(a.id, p.ID))
}

// probeSilent needs the Service's lock.
func (a *Attempt) probeSilent(now time.Duration) {
	for _, p := range a.parts {
		if !a.isHome(p) && a.owes(p) && now-p.asked >= resendAfter {
			p.asked = now
			a.service.Courier.Send(p.Master, (&message{Message: twophase.Message{Kind: probe, ID: a.id, From: p.ID}}).append)
		}
	}
}

// answerProbe says so if nothing more will come of an attempt here. It needs the lock.
func (s *Service) answerProbe(home topology.NodeID, m twophase.Message) {
	switch m.Kind = gone; {
	case s.branches[m.ID] != nil:
	case s.machine.Leads(): // It must not overtake a vote.
		s.sendAtGate(m.ID.Home, home, m)
	default:
		s.Courier.Send(home, (&message{Message: m}).append)
	}
}

// hearGone interrupts an attempt that waits for that shard. It needs the Service's lock, and a may be nil.
func (a *Attempt) hearGone(shard topology.ShardID) {
	if a == nil {
		return
	}
	for _, p := range a.parts {
		if p.ID == shard && a.owes(p) {
			a.interrupt()
		}
	}
}
