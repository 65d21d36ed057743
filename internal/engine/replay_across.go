package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/engine/crossshard"
	"shoal/internal/wire/resp"
	"shoal/storage"
)

// This file runs records of another server's log as one transaction across shards. As
// on a replica no key counts as expired, but the effects go to each owner's own log.

// manyRecords is the size from which locking whole shards costs less than locking and marking each key.
const manyRecords = 64 << 10

const errCondition Error = "CHANGED The key of the condition holds another value, so nothing was replayed"

// Condition is a string that a key of database 0 must hold. A missing key holds an empty one.
type Condition struct{ Key, Value []byte }

// replayed is a record whose answer is looked at, once every step has run.
type replayed struct {
	args  [][]byte
	reads bool
}

// ReplayAcross runs records, which start in database 0, and replies with the list of the
// replies to those that only read. If one fails, or a condition that is not nil does,
// none has an effect. The command must have the Replays flag.
func (c *Call) ReplayAcross(records []byte, condition *Condition) error {
	w, own, db := c.worker, *c, c.Keys.DB
	s, a := w.spanning, w.spanning.attempt
	defer func() { *c, w.tx.DB, w.tx.Expiry, s.answers = own, db, storage.Hide, nil }()
	c.inTransaction, w.tx.DB, w.tx.Expiry = true, 0, storage.Keep
	var held *Step
	if condition != nil {
		held = (&Steps{call: c, attempt: a}).Look("GET", condition.Key)
		held.Derived = false
	}
	answered, err := w.sendRecords(records)
	if err == nil {
		err = a.Prepare()
	}
	if err == nil && held != nil && !holds(held.Reply, condition.Value) {
		err = errCondition
	}
	if c.Reply = own.Reply; err == nil {
		err = c.replyToReads(answered, s.answers)
	}
	if err != nil {
		a.Refuse(ErrorText(err))
	}
	return nil
}

func holds(reply resp.Frame, value []byte) bool {
	if reply.Null() {
		return len(value) == 0
	}
	return !reply.Failed() && bytes.Equal(reply.Text(), value)
}

// sendRecords packs each write to one slot for its owner, and splits the other records as any command.
func (w *Worker) sendRecords(records []byte) (answered []replayed, err error) {
	a, p, parser := w.spanning.attempt, &w.plan, resp.Parser{MaxBulk: config.MaxBulkLen}
	for r := (Request{}); len(records) > 0 && a.Err() == nil; {
		var n int
		if r.Args, n, err = parser.Parse(records, r.Args[:0]); err != nil || n == 0 || len(r.Args) == 0 {
			return nil, Error("ERR The records are malformed, or the last is cut short")
		}
		raw := records[:n]
		records = records[n:]
		if db, selects := database.Selected(r.Args); selects {
			w.tx.DB = db
			continue
		}
		if err := w.planRecord(&r); err != nil {
			return nil, err
		}
		if len(p.slots) == 1 && p.writes() && p.flags&WholeKeyspace == 0 {
			if len(p.keys) == 0 { // No mark covers one slot.
				a.NeedWholeKeyspace()
			}
			a.Pack(p.slots[0], w.tx.DB, p.keys, raw)
			continue
		}
		answered = append(answered, replayed{r.Args, !p.writes()})
		if err := w.begin(&r, false); err != nil {
			return nil, replayFailure(answered[len(answered)-1].args, ErrorText(err))
		}
		r.Args = nil // Its steps keep them.
	}
	return answered, nil
}

func (w *Worker) planRecord(r *Request) (err error) {
	if r.spec, err = w.engine.table.Find(r.Args); err != nil {
		return err
	}
	r.findSlot()
	p, c := &w.plan, w.call.session
	p.reset()
	p.add(r)
	p.sortSlots()
	switch {
	case !p.usesData(), p.flags&(Script|Immediate|MovesKeys|Roaming|Replays) != 0, len(p.slots) == 0 && p.flags&WholeKeyspace == 0:
		return Error("ERR '" + r.spec.fullName + "' cannot be replayed")
	case int(w.tx.DB) >= w.call.DatabaseCount():
		return ErrNoDatabase
	case !c.User().Unrestricted():
		return w.enforce(c, w.tx.DB, r, inTransaction)
	}
	return nil
}

func (c *Call) replyToReads(answered []replayed, answers []func() error) error {
	start, reads := c.Reply.Mark(), 0
	for i, record := range answered {
		before := c.Reply.Mark()
		if err := answers[i](); err != nil {
			return replayFailure(record.args, ErrorText(err))
		}
		if record.reads {
			reads++
		} else {
			c.Reply.Rewind(before)
		}
	}
	c.Reply.ArrayAt(start, reads)
	return nil
}

func replayFailure(args [][]byte, why string) error {
	return Error(fmt.Sprintf("DIVERGED %.100q failed: %s", args[:min(len(args), 2)], why))
}

// isLargeReplay reports whether a request had better lock whole shards at once.
func isLargeReplay(r *Request) bool {
	return r.spec.Flags&Replays != 0 && slices.ContainsFunc(r.Args, func(arg []byte) bool { return len(arg) >= manyRecords })
}

// runPacked runs the records of a step, up to the first that fails.
func (b *branch) runPacked(packed *Step) error {
	b.share.All = b.share.All || b.w.holdsAll()
	step, parser := Step{DB: packed.DB}, resp.Parser{MaxBulk: config.MaxBulkLen}
	var reply resp.Frame
	for rest := packed.Args[0]; len(rest) > 0; {
		args, n, err := parser.Parse(rest, step.Args[:0])
		if err != nil || n == 0 || len(args) == 0 {
			return refusal(Error("ERR Another node sent malformed records"))
		}
		step.Args, rest = args, rest[n:]
		reply, err = b.run(&step, nil, reply[:0])
		switch failure, _ := errors.AsType[crossshard.Failure](err); {
		case failure.Kind == crossshard.Asked: // The records before it cannot follow.
			return notNow("its keys are moving")
		case err != nil:
			return err
		case reply.Failed():
			return refusal(replayFailure(args, string(reply.Text())))
		}
	}
	return nil
}
