package engine

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"shoal/internal/engine/admission"
	"shoal/internal/engine/clients"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// What CallFromScript refuses, besides what any command can be refused.
const (
	ErrNoScript Error = "ERR This Redis command is not allowed from script"
	// ErrRunAgain says that the script will be undone, whatever it does from now on, and so may as well end.
	ErrRunAgain      Error = "TRYAGAIN The script is to be run again"
	errNotLocal      Error = "ERR Script attempted to access a non local key in a cluster node"
	errSecondSlot    Error = "ERR Script attempted to access keys that do not hash to the same slot"
	errKeyspaceInUse Error = "TRYAGAIN Another script is using the whole keyspace"
	errManyWrites    Error = "ERR Script has written more than client-query-buffer-limit, and can write no more"
)

// scriptState is the state of a request that runs commands of its own.
type scriptState struct {
	// slot is the one that it may use in a cluster, once it has one.
	slot    slots.Slot
	hasSlot bool
	asked   bool
	changes int64 // of the Tx, at its start
	busy    Error
	// longHeld counts the slots that have been marked as held for long.
	longHeld int
	// abandoned, if set, is why the request will be undone.
	abandoned Error
	// refers means that it is abandoned with errSpans if it needs a second slot.
	refers bool
	// aheadOfHandover means that it has held all slots while none was changing hands,
	// so that any handover waits for it. waited means that it has waited for one.
	aheadOfHandover, waited bool
}

func (w *Worker) beginScript(asked bool) {
	n := &w.script
	*n = scriptState{asked: asked, changes: w.tx.Stats.Changes, refers: w.call.Client.Spanning == clients.Refers && w.state.OneSlot()}
	w.tx.KeepUndo()
	w.noteHandover(w.state)
	if n.hasSlot = len(w.plan.slots) > 0; n.hasSlot {
		n.slot = w.plan.slots[0]
	}
}

// endScript keeps or undoes the request, whose reply begins at start.
func (w *Worker) endScript(c *Session, r *Request, out *resp.Writer, start resp.Mark) {
	n := &w.script
	if n.abandoned == "" {
		w.tx.DropUndo()
	} else {
		w.undo()
		w.tx.Stats.Changes = n.changes
	}
	if n.longHeld > 0 {
		w.tx.MarkLongHeld(false)
	}
	if n.busy != "" {
		n.busy = ""
		w.publishBusy()
	}
	if n.abandoned == errSpans {
		out.Rewind(start)
		out.Error(string(errSpans))
	} else if c.Shared && r.spec.Flags&Script != 0 {
		markScriptError(out, start)
	}
	*n = scriptState{}
}

// MarkLongHeld is LeaveLoop for a command that may never end. It keeps those who only
// pass the locks from waiting for it. Call it again after more has been locked.
func (c *Call) MarkLongHeld() {
	c.LeaveLoop()
	if w := c.worker; w.script.longHeld != w.tx.Held() {
		w.script.longHeld = w.tx.Held()
		w.tx.MarkLongHeld(true)
	}
}

// InTheWay reports whether a change of role, or of its slot's owner, is waiting
// for a Script command to end.
func (c *Call) InTheWay() bool {
	w, now := c.worker, c.State()
	if now.Replica != w.state.Replica || now.Loading || w.tx.Demanded() {
		return true
	}
	return now.Routes != nil && w.script.hasSlot && now.Routes.Slots[w.script.slot].Status == admission.Held
}

// Abandon has a Script command undone, with the transaction around it: none of their
// changes, messages or events stays. The command must end at once, with that error.
func (c *Call) Abandon(why Error) {
	if w := c.worker; w.spanning != nil {
		w.spanning.attempt.Refuse(string(why))
	} else {
		w.script.abandoned = cmp.Or(w.script.abandoned, why)
	}
}

// Abandoned reports whether a Script command will be undone, whatever it does from now on.
func (c *Call) Abandoned() bool {
	if s := c.worker.spanning; s != nil {
		return s.attempt.Poll() != nil
	}
	return c.worker.script.abandoned != ""
}

// CallFromScript runs a command as part of this one, which must have the Script flag, and
// writes its reply, in reply's protocol. An error is returned instead of written.
// spec is what the table found for args. The command's keys need not have been
// declared: their slots are locked as they come, and stay so. In a cluster they
// must all be in one. Its effects are logged in this command's place.
func (c *Call) CallFromScript(spec *Spec, args [][]byte, reply *resp.Writer) error {
	if spec.Flags&NoScript != 0 || spec.Batch != nil {
		return ErrNoScript
	}
	w, r := c.worker, Request{Args: args, spec: spec}
	if err := w.permitScripted(c.session, &r); err != nil {
		return err
	}
	if w.spanning != nil {
		return w.callAcross(&r, reply)
	}
	if w.script.abandoned != "" {
		return ErrRunAgain
	}
	r.findSlot()
	w.swapPlans()
	w.plan.reset()
	w.plan.add(&r)
	w.plan.sortSlots()
	var err error
	if w.lacksLevel(w.tx.DB) {
		err = w.raiseLevel()
	}
	if err == nil {
		err = w.enterFromScript(c.session)
	}
	if w.script.refers && (errors.Is(err, errSecondSlot) || errors.Is(err, errNotLocal)) {
		w.script.abandoned, err = errSpans, ErrRunAgain
	}
	if err == nil && w.plan.writesReserved(w.tx) {
		err = errReserved
	}
	if err == nil {
		// The write will wait for the snapshot with its slot held.
		if w.plan.writes() && !w.plan.clearOfSnapshots(w.tx) {
			c.LeaveLoop()
		}
		own := *c
		c.Reply, c.inTransaction, c.inScript = reply, true, true
		err = w.invoke(&r)
		*c = own
	}
	w.swapPlans()
	c.logged = true
	return err
}

// InScript reports whether the command is run by CallFromScript, as a script's are.
func (c *Call) InScript() bool { return c.inScript }

// enterFromScript locks what the plan needs, and says whether it may run. Once a
// request holds a slot, the state under which it got that stands to its end.
func (w *Worker) enterFromScript(c *Session) error {
	p, n := &w.plan, &w.script
	if p.writes() {
		if err := w.checkWritten(); err != nil {
			return err
		}
	}
	if p.flags&Roaming != 0 {
		p.flags = p.flags&^Roaming | WholeKeyspace
	}
	if n.refers && p.flags&WholeKeyspace != 0 && p.usesData() {
		return errSecondSlot
	}
	if p.flags&(OffLoop|WholeKeyspace) != 0 {
		w.call.LeaveLoop()
	}
	if w.state.OneSlot() && len(p.slots) > 0 && (len(p.slots) > 1 || n.hasSlot && p.slots[0] != n.slot) {
		return errSecondSlot
	}
	c.asking = n.asked
	defer func() { c.asking = false }()
	held := w.tx.Held()
	var err error
	switch whole := p.flags&WholeKeyspace != 0; {
	case held == 0 && (len(p.slots) > 0 || whole):
		err = w.enterFirst()
	case whole && p.spansKeyspace() && !n.aheadOfHandover && !w.awaitHandover():
		err = errHandover
	default:
		_, err = w.enter(addLocks, (*Worker).admitLater)
	}
	if err == nil && !n.hasSlot && len(p.slots) > 0 {
		n.slot, n.hasSlot = p.slots[0], true
	}
	if p.flags&(WholeKeyspace|Write) == WholeKeyspace|Write {
		w.outer.flags |= WholeKeyspace | Write // so that its end wakes all who are blocked
	}
	if held != w.tx.Held() {
		if n.longHeld > 0 {
			w.call.MarkLongHeld()
		}
		if n.busy != "" {
			w.publishBusy()
		}
	}
	if _, ok := errors.AsType[redirection](err); ok && w.state.OneSlot() {
		return errNotLocal
	}
	return err
}

// checkWritten bounds what a script gathers as it writes: its effects, and what undoes them.
func (w *Worker) checkWritten() error {
	// A script with less than this may free memory, even if none is left.
	const smallUndo = 16 << 20
	switch undo, limit := w.tx.UndoSize(), w.call.Settings.ClientQueryBufferLimit; {
	case w.effects.count > 0 && len(w.effects.encoded.Buf) > limit, undo > max(limit, smallUndo):
		return errManyWrites
	case undo > smallUndo && !w.call.HasRoom(0):
		return ErrMemoryLimit
	}
	return nil
}

// enterFirst is for the first command on keys of a script that declared none.
// Nothing has been read yet, so it can wait as any request does.
func (w *Worker) enterFirst() error {
	w.plan.flags |= Script // its admission stands for the commands after it
	for {
		changed := w.engine.Control.Changed()
		switch result, err := w.enter(waitUnlessBusy, (*Worker).admitFirst); result {
		case behindMark:
			changed = w.plan.retry
		case notAdmitted:
		default:
			return err
		}
		w.call.LeaveLoop()
		select {
		case <-changed:
		case <-w.call.Context().Done():
			return errTryAgain
		}
	}
}

func (w *Worker) admitFirst() (outcome, error) {
	// The era must be read before the state, as it is for a request.
	w.Begin()
	w.state = w.engine.Control.State()
	if result, err := w.passMarks(); err != nil {
		return result, errNotLocal
	} else if result != admitted {
		return result, nil
	}
	switch now, err := w.admit(); {
	case err != nil:
		return refused, err
	case !now:
		return notAdmitted, nil
	}
	w.noteHandover(w.state)
	return admitted, nil
}

// admitLater is the rule for a script that is under way, and so cannot wait.
func (w *Worker) admitLater() (outcome, error) {
	p, state := &w.plan, w.state
	if p.flags&WholeKeyspace != 0 {
		if w.noteHandover(w.engine.Control.State()); p.spansKeyspace() && !w.script.aheadOfHandover {
			return refused, errHandover
		}
		if p.spansKeyspace() && w.markInTheWay() != nil {
			return refused, errInDoubt
		}
	}
	if state.Routes != nil && len(p.slots) > 0 && !w.movingButDeclared(state.Routes) {
		switch held, refusal := w.route(w.call.session, state.Routes); {
		case refusal != "" && state.Routes.Standalone:
			return refused, refusal
		case held, refusal != "":
			return refused, errNotLocal
		}
	}
	switch {
	case p.flags&Write == 0:
	case state.Replica && (w.call.Settings.ReplicaReadOnly || state.Routes != nil):
		return refused, errReadOnly
	case state.Routes != nil && state.Routes.Standby:
		return refused, ErrStandby
	case state.Replica, w.tx.Stats.Changes != w.script.changes: // one that has written may finish
	case state.WriteRefusal() != "":
		return refused, Error(state.WriteRefusal())
	}
	if p.writes() && state.WritesPaused() {
		return refused, errTryAgain
	}
	return admitted, nil
}

// movingButDeclared reports whether the plan's slot is moving key by key, and the
// request was admitted for all its keys. It may have deleted some since.
func (w *Worker) movingButDeclared(routes *admission.Routes) bool {
	status := routes.Slots[w.plan.slots[0]].Status
	if routes.Down || status != admission.Migrating && status != admission.Importing {
		return false
	}
	for _, key := range w.plan.keys {
		if !slices.ContainsFunc(w.outer.keys, func(declared []byte) bool { return bytes.Equal(declared, key) }) {
			return false
		}
	}
	return true
}
