package shard

import (
	"time"

	"shoal/internal/topology"
)

// Message is what one machine sends another. Its JSON form goes on the bus.
// Messages may be lost, repeated and reordered; one of an unknown kind is ignored.
type Message struct {
	Kind Kind `json:"kind"`
	// Term is the sender's, or in a vote the one that is to end.
	Term Term `json:"term"`
	// Incarnation is the sender's.
	Incarnation topology.Incarnation `json:"incarnation,omitempty"`
	// Sent is the clock of whoever sent the ping or heartbeat. The answer repeats
	// it, and a heartbeat's Lease.
	Sent  Time          `json:"sent,omitempty"`
	Lease time.Duration `json:"lease,omitempty"`

	// A pong says whether its process leads Term, whether it could be promoted at
	// all, whether it would only at an operator's word, and what data it has.
	Leading  bool `json:"leading,omitempty"`
	Ready    bool `json:"ready,omitempty"`
	Abstains bool `json:"abstains,omitempty"`
	Data     Rank `json:"data,omitzero"`
	// It also says what would make the node a poor master now: a log that is not yet
	// applied or verified, a bad disk, or no majority of the voters in touch.
	Behind   bool `json:"behind,omitempty"`
	BadDisk  bool `json:"badDisk,omitempty"`
	NoQuorum bool `json:"noQuorum,omitempty"`
}

// Kind is the purpose of a Message.
type Kind string

// The kinds of message.
const (
	Ping        Kind = "ping"
	Pong        Kind = "pong"
	Heartbeat   Kind = "heartbeat"   // master to replica: asks for a lease
	Echo        Kind = "echo"        // gives it
	VoteRequest Kind = "voteRequest" // replica to voter: is the master lost?
	Vote        Kind = "vote"        // it is
	HandToMe    Kind = "handToMe"    // replica to master: CLUSTER FAILOVER
	Prepare     Kind = "prepare"     // master to replica: apply the log, and the shard is yours
	HandingOver Kind = "handingOver" // master to replica: expect the shard
	Leaving     Kind = "leaving"     // replica to master: drop me
)

// Receive tells of a message.
func (m *Machine) Receive(now Time, from topology.NodeID, message Message) {
	m.setClock(now)
	if m.shard == nil || from == m.id {
		return
	}
	switch message.Kind {
	case Ping:
		m.pings = append(m.pings, ping{from, message.Sent})
	case Pong:
		m.notePong(from, message)
	case VoteRequest:
		m.noteVoteRequest(from, message.Term)
	case Vote:
		m.noteVote(from, message.Term)
	case Heartbeat, Prepare, HandingOver:
		if m.following == message.Term && termOf(m.shard) == message.Term && m.shard.Master == from {
			m.hearMaster(message)
		}
	case Echo, HandToMe, Leaving:
		if m.lead != nil && m.lead.term == message.Term {
			m.hearReplica(topology.Member{ID: from, Incarnation: message.Incarnation}, message)
		}
	}
}

// message starts a message about this node's own shard.
func (m *Machine) message(kind Kind) Message {
	return Message{Kind: kind, Term: termOf(m.shard), Incarnation: m.stored.Incarnation}
}
