package shard

import (
	"log/slog"
	"math"

	"shoal/internal/topology"
)

// An Effect is something that the machine's owner must do. It carries out a step's
// effects at once and in order, and then queues those that are a Task.
type Effect interface{ effect() }

// A Task is an effect that may have to wait for a lock or a disk, for any time, so it
// runs aside (rule 14). The tasks of one queue run in order, and Facts.Pending tells
// the machine when they have ended.
type Task interface {
	Effect
	Queue() Queue
}

// Queue names a series of tasks, which waits for no other.
type Queue uint8

// The queues.
const (
	Stores Queue = iota
	Roles
	Drains
	// Queues is their number.
	Queues
)

func (Store) Queue() Queue  { return Stores }
func (Halt) Queue() Queue   { return Roles }
func (Follow) Queue() Queue { return Roles }
func (Lead) Queue() Queue   { return Roles }
func (Drain) Queue() Queue  { return Drains }

type (
	// Store writes to stable storage, and ends only once that has worked.
	Store struct{ Stored Stored }

	// Send sends a message, which may be lost.
	Send struct {
		To      topology.NodeID
		Message Message
	}

	// Propose submits a change, and does not wait: its outcome is read from the
	// topology. A Loss is recorded in the same commit. With Takeover, it needs no
	// majority, and may have no Change.
	Propose struct {
		Change   topology.Change
		Loss     *topology.Loss
		Takeover bool
	}

	// Halt stops migrations and replication in both directions. Then it closes Acks,
	// which ends every Await.
	Halt struct{}

	// Follow replicates from a master.
	Follow struct {
		Master topology.NodeID
		Term   Term
	}

	// Lead applies all that the log holds, starts a new replication id, and opens Acks
	// for the term.
	Lead struct{ Term Term }

	// Await makes the gate wait for a replica.
	Await struct{ Replica topology.Member }

	// Release ends an Await.
	Release struct{ Replica topology.Member }

	// SetLease lets a master's commands run until a time.
	SetLease struct{ Until Time }

	// Abandon closes every connection whose reply the gate holds, or would hold once
	// its running command ends.
	Abandon struct{}

	// PauseWrites pauses or resumes writes, those of migrations too.
	PauseWrites struct{ Paused bool }

	// Drain waits for the writes that began before a pause, and flushes the log.
	Drain struct{}

	// Hurry ends the readers that keep the log from being applied.
	Hurry struct{}

	// RefuseWrites starts or stops answering writes with NOREPLICAS.
	RefuseWrites struct{ Refused bool }

	// SetService says how commands for this node's shard are treated in an epoch.
	SetService struct {
		Epoch uint64
		State ServiceState
	}

	// Answer ends an operator's failover. Err is nil if this node is now master.
	Answer struct{ Err error }

	// Log is one event, with slog's alternating keys and values.
	Log struct {
		Level slog.Level
		Event string
		Attrs []any
	}
)

func (Store) effect()        {}
func (Send) effect()         {}
func (Propose) effect()      {}
func (Halt) effect()         {}
func (Follow) effect()       {}
func (Lead) effect()         {}
func (Await) effect()        {}
func (Release) effect()      {}
func (SetLease) effect()     {}
func (Abandon) effect()      {}
func (PauseWrites) effect()  {}
func (Hurry) effect()        {}
func (Drain) effect()        {}
func (RefuseWrites) effect() {}
func (SetService) effect()   {}
func (Answer) effect()       {}
func (Log) effect()          {}

// Changes returns what is to be committed, all or none. at is the wall clock's time, in
// Unix milliseconds.
func (p Propose) Changes(at int64) []topology.Change {
	switch {
	case p.Change == nil:
		return nil
	case p.Loss == nil:
		return []topology.Change{p.Change}
	}
	loss := *p.Loss
	loss.At = at
	return []topology.Change{p.Change, topology.RecordLoss{Loss: loss}}
}

// Forever is the lease of a master that waits for no replica.
const Forever Time = math.MaxInt64

// ServiceState is how commands for a node's own shard are treated.
type ServiceState uint8

// The states.
const (
	// Normal means that a master serves, and a replica redirects.
	Normal ServiceState = iota
	// Holding makes commands wait, because the node is about to serve.
	Holding
	// Down answers CLUSTERDOWN.
	Down
)

// The levels of Log.
const (
	Info = slog.LevelInfo
	Warn = slog.LevelWarn
)

func (m *Machine) log(level slog.Level, event string, attrs ...any) {
	m.emit(Log{level, event, attrs})
}

func (m *Machine) send(to topology.NodeID, message Message) { m.emit(Send{to, message}) }

func (m *Machine) store() { m.emit(Store{m.stored}) }

// proposals paces the repeats of what is being proposed. Changes are conditional,
// so a repeat is harmless.
type proposals struct {
	basis  topology.Basis
	reason string
	at     Time
}

// propose submits a change of the shard, unless it has just done so for the same
// reason. It reports whether the proposal is a new one.
func (m *Machine) propose(p Propose, reason string) (fresh bool) {
	next := proposals{m.shard.Basis(), reason, m.now}
	fresh = next.basis != m.proposals.basis || reason != m.proposals.reason
	if fresh || m.now-m.proposals.at >= m.config.lease() {
		m.proposals = next
		m.emit(p)
	}
	return fresh
}
