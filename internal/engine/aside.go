package engine

import (
	"slices"
	"time"

	"shoal/internal/engine/admission"
	"shoal/slots"
	"shoal/storage"
)

// errReserved is for a script that writes to a key that it did not declare. It
// cannot wait, since the reservation needs the script's slot to end.
const errReserved Error = "TRYAGAIN Script attempted to write to an undeclared key that is being migrated"

// Reserve keeps writers off some of an OffLoop write's keys, so that it can
// StepAside. interrupt must make the work there end soon.
func (c *Call) Reserve(keys [][]byte, interrupt func()) *storage.Reservation {
	control, own := c.engine.Control, slices.Clone(c.worker.plan.slots)
	then := c.worker.state
	return c.Keys.Reserve(keys, func() bool { return holdsBackWrites(control.State(), then, own) }, interrupt)
}

// holdsBackWrites reports whether a write to some slots, admitted under an earlier
// state, would now wait or be refused.
func holdsBackWrites(now, earlier *admission.State, own []slots.Slot) bool {
	switch {
	case now == earlier:
		return false
	case now.Replica != earlier.Replica, now.Loading, now.WritesPaused(), now.ClientPause != admission.NoPause, now.WriteRefusal() != "":
		return true
	}
	return now.Routes != nil && slices.ContainsFunc(own, func(s slots.Slot) bool { return !now.Routes.Slots[s].Status.Serves() })
}

// StepAside runs slow work with the command's slots unlocked, unless a transaction
// or a script needs them held. The work must not use the keyspace, and nothing
// read from it before is valid afterwards, unless it is pinned. If StepAside
// reports false the node has stopped taking the write, and the handler must change nothing.
func (c *Call) StepAside(held *storage.Reservation, work func()) (mayWrite bool) {
	w := c.worker
	if c.inTransaction {
		work()
		return true
	}
	w.commitFor(c.session) // Keys may have expired.
	w.tx.Unlock()
	w.engine.Log.Flush()
	work()
	wasReplica := w.state.Replica
	_, _ = w.enter(waitForLocks, admitAlways)
	// A write keeps the era in which it was admitted. The reply to none needs no such proof.
	if mayWrite = !held.Revoked() && w.state.Replica == wasReplica && !w.state.Loading; mayWrite {
		w.tx.Now = time.Now().UnixMilli()
	} else {
		w.Begin()
		w.tx.Expiry = storage.Hide
	}
	return mayWrite
}

func (p *plan) writesReserved(tx *storage.Tx) bool { return p.writes() && p.usesReserved(tx) }

func (p *plan) usesReserved(tx *storage.Tx) bool {
	return tx.Snapshotting() && slices.ContainsFunc(p.keys, func(key []byte) bool { return tx.Reserved(key) != nil })
}

// RunWithin runs a plain write on one key, which the calling command has
// declared, and logs it in that command's place. Its reply is dropped.
func (c *Call) RunWithin(key []byte, args [][]byte) error {
	spec, err := c.engine.table.Find(args)
	if err != nil {
		return err
	}
	const kind = Write | Blocking | OffLoop | WholeKeyspace | Roaming | MovesKeys | Asking | CrossesDatabases
	keys := spec.AppendKeys(nil, args)
	if spec.Flags&kind != Write || spec.FlagsOf(args)&WholeKeyspace != 0 || len(keys) != 1 || string(keys[0]) != string(key) {
		return Error("ERR '" + spec.fullName + "' is not a plain write to that key")
	}
	if spec.FlagsOf(args)&Recent != 0 && c.engine.belowLevel() {
		return Error("ERR This form of '" + spec.fullName + "' needs feature level 3, which the cluster does not use yet. Send it as a command of its own")
	}
	r := &Request{Args: args, spec: spec}
	if err := c.worker.permitInner(c.session, r, atTopLevel); err != nil {
		return err
	}
	ownArgs, ownSpec, start := c.Args, c.Spec, c.Reply.Mark()
	err = c.worker.invoke(r)
	c.Args, c.Spec, c.logged = ownArgs, ownSpec, true
	c.Reply.Rewind(start)
	return err
}
