package engine

import (
	"fmt"
	"time"

	"shoal/internal/engine/clients"
	"shoal/internal/engine/twophase"
)

// A key that an attempt across shards has prepared for is marked. Nobody else may use
// it until the outcome is known, and whoever meets it waits with no lock (rules 3 and 8).

const (
	// stuckAfter is the age from which a mark is not waited for by those who would hold others up.
	stuckAfter = 200 * time.Millisecond
	// holdForMarks is how long no new attempt begins while a request waits for every mark to go.
	holdForMarks = 5 * time.Millisecond

	inDoubt          = "a transaction across shards is in doubt"
	errInDoubt Error = "TRYAGAIN Its keys wait for the outcome of a transaction across shards"
)

func isStuck(mark *twophase.InDoubt) bool { return time.Since(mark.Since) > stuckAfter }

// markInTheWay returns an attempt that the plan must wait for, or nil. Its slots are locked.
func (w *Worker) markInTheWay() *twophase.InDoubt {
	p, ledger := &w.plan, &w.engine.Keyspace.Attempts
	switch {
	case !ledger.HasMarks(), w.state.Replica, p.queueing:
	case p.flags&WholeKeyspace != 0:
		return ledger.Oldest(nil)
	case p.flags&Roaming != 0:
		// It takes one slot at a time, and need see only what had been answered when it came.
		if mark := ledger.OldestUnapplied(); mark != nil && p.usesData() && (w.task == nil || mark.Since.Before(w.task.created)) {
			return mark
		}
	case p.flags&(Script|CrossesDatabases) != 0, p.watches, len(p.keys) == 0 && p.flags&Write != 0:
		for _, slot := range p.slots { // It may use keys that it does not name.
			if mark := ledger.OnSlot(slot); mark != nil {
				return mark
			}
		}
	default:
		for key := range p.eachKey(w.tx) {
			if mark := ledger.OnKey(w.tx.DB, key); mark != nil {
				return mark
			}
		}
	}
	return nil
}

// passMarks admits a plan that meets no mark. Otherwise it is to wait for plan.retry.
func (w *Worker) passMarks() (outcome, error) {
	if w.markInTheWay() == nil {
		return admitted, nil
	}
	w.plan.retry = w.engine.Keyspace.Attempts.Changed()
	switch mark := w.markInTheWay(); {
	case mark == nil:
		return admitted, nil
	case isStuck(mark) && w.call.Client.Spanning == clients.Refers: // Other clients of the proxy wait behind it.
		return refused, errInDoubt
	case !isStuck(mark) && w.plan.flags&WholeKeyspace != 0 && w.engine.Across != nil:
		w.engine.Across.Hold(holdForMarks)
	}
	return behindMark, nil
}

// admitRemoval is the rule for expiry and eviction, which leave a slot with marks for later.
func (w *Worker) admitRemoval() (outcome, error) {
	if w.engine.Keyspace.Attempts.InSlot(w.plan.slots[0]) {
		return behindMark, nil
	}
	return admitted, nil
}

// records returns the records of attempts among a log's commands.
func records(requests []Request) (found []twophase.Record, err error) {
	for i := range requests {
		if args := requests[i].Args; len(args) == 2 && requests[i].spec == nil && twophase.IsRecord(args[1]) {
			record, err := twophase.ParseRecord(args[1])
			if err != nil {
				return nil, fmt.Errorf("a record of a transaction across shards: %w", err)
			}
			found = append(found, record)
		}
	}
	return found, nil
}
