package command

import (
	"context"
)

// MayStepAside reports whether the command may call StepAside: it runs off the
// loop, and not in a transaction.
func (c *Call) MayStepAside() bool {
	return c.worker.task != nil && !c.inTransaction && c.Spec.Flags&OffLoop != 0
}

// StepAside runs slow work with the command's slots unlocked. The work must not
// use the keyspace, and nothing read from it before is valid afterwards, unless
// it is pinned. The slots are then locked again and the command is admitted
// anew, since the routes or the role may have changed. After an error the
// handler must change nothing.
func (c *Call) StepAside(ctx context.Context, work func()) error {
	w, control := c.worker, c.Engine.Control
	w.commitEffects(c.Client) // Keys may have expired.
	w.tx.Unlock()
	w.engine.Log.Flush()
	work()
	for {
		changed := control.Changed()
		w.Begin()
		w.plan.lock(w.tx)
		state := control.State()
		c.Settings = c.Engine.Settings.Current()
		admitted, err := w.admit(c.Client, state)
		switch {
		case err != nil:
			return err
		case admitted:
			w.arm(state)
			return nil
		case ctx.Err() != nil:
			return errTryAgain
		}
		w.tx.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// RunWithin runs a plain write on one key, which the calling command has
// declared, and logs it in that command's place. Its reply is dropped.
func (c *Call) RunWithin(key []byte, args [][]byte) error {
	spec, err := c.Engine.table.Find(args)
	if err != nil {
		return err
	}
	const kind = Write | Blocking | OffLoop | WholeKeyspace | Roaming | MovesKeys | Asking
	keys := spec.AppendKeys(nil, args)
	if spec.Flags&kind != Write || spec.FlagsOf(args)&WholeKeyspace != 0 || len(keys) != 1 || string(keys[0]) != string(key) {
		return Error("ERR '" + spec.fullName + "' is not a plain write to that key")
	}
	r := &Request{Args: args, spec: spec}
	if err := c.worker.permitInner(c.Client, r, atTopLevel); err != nil {
		return err
	}
	ownArgs, ownSpec, start := c.Args, c.Spec, c.Reply.Mark()
	err = c.worker.invoke(r)
	c.Args, c.Spec, c.logged = ownArgs, ownSpec, true
	c.Reply.Rewind(start)
	return err
}
