package engine

import (
	"shoal/internal/replication/replog"
	"shoal/storage"
)

// outcome is how far a request has come.
type outcome uint8

const (
	finished outcome = iota
	// admitted means that its slots are locked, and that it may run.
	admitted
	// refused comes with the error to answer.
	refused
	// mustLeaveLoop means that the command would make the goroutine wait.
	mustLeaveLoop
	// needsCoroutine means that the command can run on a loop only in one.
	needsCoroutine
	// notAdmitted means to try again when the admission state or the lease changes.
	notAdmitted
	// behindSnapshot means to try again when plan.retry is closed.
	behindSnapshot
	// behindMark means that too, but the wait may be long.
	behindMark
	// behindDisk means to try again when plan.fetch has been read.
	behindDisk
	// behindQueue means to try again when the replica has applied what it has logged.
	behindQueue
	// blocked means that the command waits for keys, as Worker.block.task.
	blocked
)

// locking is what to do about a slot that another worker holds.
type locking uint8

const (
	// tryLocks gives up, as an event loop must.
	tryLocks locking = iota
	// waitUnlessBusy waits, unless the holder has called SetBusy.
	waitUnlessBusy
	// waitForLocks waits whatever happens, as the log must.
	waitForLocks
	// addLocks is for a script that is under way. It keeps the locks that it has,
	// also if it is refused, and the state under which it got them.
	addLocks
	// keepLocks is for a step of an attempt across shards, which has tried for its own and keeps them if it is refused.
	keepLocks
)

// A rule decides whether w.plan may run under w.state, with its slots locked.
type rule func(w *Worker) (outcome, error)

func admitAlways(*Worker) (outcome, error) { return admitted, nil }

// enter is the one way to the keys, for requests, scripts, replay, expiry and
// eviction. It locks the slots of w.plan, only then reads the node's state, and asks
// the rule. So a change of state, followed by one pass over the locks, leaves nothing
// running under the old one. Whoever is admitted calls commit, and then unlocks.
func (w *Worker) enter(how locking, admit rule) (outcome, error) {
	if result, err := w.lock(how); result != admitted {
		return result, err
	}
	if how != addLocks {
		w.call.Settings, w.state = w.engine.Settings.Current(), w.engine.Control.State()
	}
	result, err := admit(w)
	switch {
	case how == addLocks && len(w.plan.slots) == 0 && w.tx.Held() > 0: // as the script's last command left it
	case result == admitted || how == addLocks:
		w.arm()
	case how != keepLocks:
		w.tx.Unlock()
	}
	return result, err
}

// arm sets what an admitted plan may expire and log. A replica's log is its master's, byte for byte.
func (w *Worker) arm() {
	switch {
	case w.replaying, w.call.Client != nil && w.call.Client.Replays:
		w.tx.Expiry = storage.Keep
	case w.plan.mayReap(w.state):
		w.tx.Expiry = storage.Reap
	default:
		w.tx.Expiry = storage.Hide
	}
	w.effects.wanted = !w.replaying && !w.state.Replica && w.engine.Log.Active()
}

// commit appends the effects to the log, and returns where they end, or 0 if there are none.
func (w *Worker) commit() replog.Position {
	if w.effects.count == 0 && len(w.afterLog) == 0 {
		return 0
	}
	if w.LogGroup(); w.effects.count > 0 {
		w.engine.Keyspace.Clock.Stamp(w.engine.Log, w.tx.Now)
	}
	end, wrote := w.effects.commit(w.engine.Log)
	if wrote {
		w.tx.SetWritten(end)
	}
	if len(w.afterLog) > 0 {
		w.runAfterLog(replog.Ticket{Era: w.era, After: w.tx.Written()})
	}
	return end
}

func (w *Worker) runAfterLog(ticket replog.Ticket) {
	for _, then := range w.afterLog {
		then(ticket)
	}
	clear(w.afterLog)
	w.afterLog = w.afterLog[:0]
}
