package move

import "shoal/internal/topology"

// An Effect is something that the machine's owner must do. Each is complete
// before the next begins, though some start work that goes on.
type Effect interface{ effect() }

type (
	// Send starts to stream a migration's slots to its target. The owner reports
	// Ready when little is left.
	Send struct{ Migration topology.Migration }

	// Receive starts to wait for the one stream that names the migration, empties
	// the slots and applies it. The owner reports Ready when its end arrives.
	Receive struct{ Migration topology.Migration }

	// Hold makes commands on the slots, and on the whole keyspace, wait. The
	// transfer waits for those that are running before it finishes.
	Hold struct{ Migration topology.Migration }

	// Finish lets the stream end. A source passes its gate and sends the end; a
	// target passes its gate and confirms. The owner then reports Finished.
	Finish struct{ ID topology.MigrationID }

	// Stop ends a Send or a Receive, which writes and reports nothing afterwards.
	Stop struct{ ID topology.MigrationID }

	// Release ends a Hold.
	Release struct{ ID topology.MigrationID }

	// Drop starts to delete the keys of slots by a logged record. The owner reports
	// Dropped once that has passed the gate, or has failed.
	Drop struct{ Slots topology.SlotSet }

	// StopDrop ends a Drop, which writes and reports nothing afterwards.
	StopDrop struct{}

	// Propose submits a change, and does not wait: its outcome is read from the
	// topology.
	Propose struct{ Change topology.Change }
)

func (Send) effect()     {}
func (Receive) effect()  {}
func (Hold) effect()     {}
func (Finish) effect()   {}
func (Stop) effect()     {}
func (Release) effect()  {}
func (Drop) effect()     {}
func (StopDrop) effect() {}
func (Propose) effect()  {}
