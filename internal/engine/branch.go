package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/crossshard"
	"shoal/internal/engine/pubsub"
	"shoal/internal/engine/twophase"
	"shoal/internal/engine/watch"
	"shoal/internal/replication/logmark"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// branch runs, on this node's keys, the steps of an attempt across shards. They run in
// place and unseen, and are undone before the vote. On commit their effects are replayed.
type branch struct {
	w       *Worker
	session Session
	// held has a bit for each slot that is locked, unless all are.
	held  [slots.Count / 64]uint64
	share twophase.Share
	reply resp.Writer
	// now is the time of all its steps (rule 9).
	now int64
	// undoing means that the keys may hold its steps.
	undoing bool
	whole   uint64
}

func (e *Engine) newBranch() crossshard.Branch {
	b := e.spareBranches.Get().(*branch) //nolint:forcetypeassert // the pool holds only branches
	b.w.Begin()
	b.session.Spanning = clients.Spans
	b.w.call.setSession(&b.session)
	return b
}

// Begin is part of crossshard.Branch, as are the other exported methods.
func (b *branch) Begin(ctx context.Context, client crossshard.Client, locks *crossshard.Locks) error {
	w := b.w
	user := w.port.Users.Get(client.User)
	if user == nil {
		return refusal(Error("NOPERM The user is not known on one of the nodes that the request needs"))
	}
	b.session.ActAs(user)
	b.session.Replays, b.session.Term = client.Replays, client.Term
	b.session.TrackFor(&w.engine.Tracking, client.Tracker, client.CachingSaid)
	// Nothing can be evicted once a slot is held.
	w.plan.reset()
	if !w.makeRoom(0, false) {
		return notNow("a node is making room")
	}
	w.serveWaiters()
	w.call.setSession(&b.session)
	if locks != nil {
		if err := b.await(ctx, locks); err != nil {
			return err
		}
	}
	b.now, b.undoing, w.tentative, w.tx.NoTouch = time.Now().UnixMilli(), true, true, client.NoTouch
	w.tx.KeepUndo()
	return nil
}

func refusal(err error) error {
	return crossshard.Failure{Kind: crossshard.Refused, Text: ErrorText(err)}
}

func notNow(why string) error { return crossshard.Failure{Kind: crossshard.NotNow, Text: why} }

// await waits for locks, and for marks with none held.
func (b *branch) await(ctx context.Context, locks *crossshard.Locks) error {
	w, p, ledger := b.w, &b.w.plan, &b.w.engine.Keyspace.Attempts
	if p.slots = append(p.slots, locks.Slots...); locks.Whole {
		p.flags |= WholeKeyspace
	}
	w.quit = ctx.Done()
	defer func() { w.quit = nil }()
	for {
		var mark *twophase.InDoubt
		changed := ledger.Changed()
		_, err := w.enter(waitUnlessBusy, func(*Worker) (outcome, error) {
			if locks.Whole {
				mark = ledger.Oldest(nil)
			}
			for i := 0; mark == nil && i < len(locks.Keys); i++ {
				mark = ledger.OnKey(locks.Keys[i].DB, []byte(locks.Keys[i].Name))
			}
			if mark != nil {
				return behindMark, nil
			}
			return admitted, nil
		})
		switch {
		case errors.Is(err, errGaveUp):
			return notNow("its keys stay locked")
		case err != nil:
			return refusal(err)
		case mark == nil:
			b.note(locks)
			return nil
		case isStuck(mark) && !locks.Whole, time.Since(mark.Since) > crossshard.WholePatience:
			return notNow(inDoubt)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return notNow(inDoubt)
		}
	}
}

func (b *branch) note(locks *crossshard.Locks) {
	if locks.Whole {
		b.whole = b.w.state.Routes.Coverage
	}
	for _, slot := range locks.Slots {
		b.held[slot/64] |= 1 << (slot % 64)
	}
}

func (b *branch) Coverage() uint64 { return b.whole }

func (b *branch) Run(step *crossshard.Step, watched *watch.Set) ([]byte, error) {
	if step.Packed {
		return nil, b.runPacked(step)
	}
	return b.run(step, watched, nil)
}

// run appends the reply of one command to a buffer.
func (b *branch) run(step *crossshard.Step, watched *watch.Set, buffer []byte) ([]byte, error) {
	w, p, r := b.w, &b.w.plan, Request{Args: step.Args}
	if err := b.plan(step, &r); err != nil {
		return nil, err
	}
	for _, slot := range p.slots {
		if bit := uint64(1) << (slot % 64); b.held[slot/64]&bit == 0 && !w.holdsAll() {
			if !w.tx.Extend(slot, false) {
				return nil, crossshard.ErrBusy
			}
			b.held[slot/64] |= bit
		}
	}
	w.now, w.tx.Now, b.session.asking, b.session.last = time.Now(), b.now, step.Asking, r.spec
	if _, err := w.enter(keepLocks, (*Worker).admitStep); err != nil {
		if failure, _ := errors.AsType[crossshard.Failure](err); step.Kind == crossshard.Check && failure.Kind == crossshard.Asked {
			return nil, crossshard.ErrChanged
		}
		return nil, err
	}
	if step.Kind == crossshard.Command && w.tx.Tiered() {
		if err := w.fetchWithin(&r); err != nil {
			return nil, refusal(err)
		}
	}
	w.effects.wanted = true
	b.noteKeys(&r)
	if step.Kind != crossshard.Command {
		return nil, b.watch(step, watched)
	}
	if w.writesToImported(w.state) {
		if w.mayCreate(&b.session) && w.followOwner() != nil {
			return nil, notNow("its keys are moving")
		}
		w.logMark(logmark.Mark{Kind: logmark.Asked})
		defer w.logMark(logmark.Mark{Kind: logmark.Answered})
	}
	events := w.events
	if step.Muted && r.spec.Flags&ReadOnly != 0 {
		w.events &^= config.KeyMissEvents
	} else if step.Muted {
		w.events &= config.ExpiredEvents | config.KeyspaceChannels | config.KeyeventChannels
	}
	b.reply = resp.Writer{Buf: buffer, RESP3: step.RESP3, Limit: crossshard.MaxBytes}
	w.call.Reply, w.call.inTransaction = &b.reply, true
	_ = w.invoke(&r) // an error is the step's reply
	w.events = events
	for i := 0; i < len(step.Events) && len(p.keys) > 0; i++ {
		w.call.Notify(Event{config.Events(step.Events[i].Class), step.Events[i].Name}, p.keys[0])
	}
	if w.call.inTransaction = false; b.reply.Overflowed || len(w.effects.encoded.Buf) > crossshard.MaxBytes && !b.session.Replays {
		return nil, crossshard.ErrManyBytes
	}
	return b.reply.Buf, nil
}

// plan finds what a step needs, and checks the user's rules as this node has them.
func (b *branch) plan(step *crossshard.Step, r *Request) error {
	w, p := b.w, &b.w.plan
	if w.tx.DB = step.DB; step.Kind != crossshard.Command {
		r.spec = w.port.table.Command([]byte("WATCH"))
		p.only(slots.Of(step.Args[0]))
		p.flags, p.keys = ReadOnly, append(p.keys, step.Args...)
		return nil
	}
	if r.spec, r.err = w.port.table.Find(r.Args); r.err != nil {
		return refusal(r.err)
	}
	if user := b.session.User(); !step.Derived && !user.Unrestricted() {
		if denial := r.spec.check(user, step.DB, r.Args, &w.checking); denial != nil {
			return refusal(denial)
		}
	}
	r.findSlot()
	p.reset()
	p.addAll([]Request{*r})
	whole := p.flags&WholeKeyspace != 0
	unmarked := p.flags&Write != 0 && len(p.keys) == 0 && !whole && !b.share.All // as a write to a whole slot would be
	if p.sortSlots(); len(p.slots) > 1 || p.flags&(Script|Immediate) != 0 || whole && !w.holdsAll() || unmarked {
		return refusal(Error("ERR '" + r.spec.fullName + "' cannot be a step of a request across shards"))
	}
	return nil
}

// admitStep is the rule for a step, which never waits.
func (w *Worker) admitStep() (outcome, error) {
	p := &w.plan
	// A mark comes before the routes, since a key that is missing now may be there once it has gone.
	if w.markInTheWay() != nil {
		return refused, crossshard.ErrBusy
	}
	// A key that MIGRATE has reserved would leave in spite of a mark, so it is not even read.
	if p.usesReserved(w.tx) || p.flags&WholeKeyspace != 0 && w.tx.AnyReserved() {
		return refused, notNow("its keys are moving")
	}
	now, err := w.admit()
	switch {
	case err != nil && strings.HasPrefix(err.Error(), "ASK "):
		routes := w.state.Routes
		return refused, crossshard.Failure{Kind: crossshard.Asked, Text: string(routes.Shards[routes.Slots[p.slots[0]].Endpoint].ID)}
	case isRedirection(err), errors.Is(err, errDown), errors.Is(err, errLoading), err == nil && !now, w.state.Replica:
		return refused, notNow("a shard does not serve its keys now")
	case err != nil:
		return refused, refusal(err)
	case w.full && p.flags&DenyOOM != 0:
		return refused, refusal(w.call.OutOfMemory())
	}
	return admitted, nil
}

// noteKeys adds to the share what the plan uses, in every database that it names.
func (b *branch) noteKeys(r *Request) {
	p := &b.w.plan
	if b.share.All = b.share.All || p.flags&WholeKeyspace != 0; b.share.All {
		return
	}
	dbs := []database.ID{b.w.tx.DB}
	if p.flags&CrossesDatabases != 0 {
		for _, arg := range r.spec.Databases(r.Args) {
			if db, ok := database.Parse(arg); ok {
				dbs = append(dbs, db)
			}
		}
	}
	for _, key := range p.keys {
		for _, db := range dbs {
			if n := len(b.share.Keys); n == 0 || b.share.Keys[n-1].DB != db || b.share.Keys[n-1].Name != string(key) {
				b.share.Keys = append(b.share.Keys, database.Key{DB: db, Name: string(key)})
			}
		}
	}
}

func (b *branch) watch(step *crossshard.Step, set *watch.Set) error {
	if set == nil {
		return notNow("a shard has given the attempt up")
	}
	if step.Kind == crossshard.Check {
		if !set.Holds(b.now) {
			return crossshard.ErrChanged
		}
		return nil
	}
	b.w.watch(set, step.Args)
	return nil
}

func (b *branch) Wrote() bool { return b.w.effects.count > 0 || len(b.w.afterLog) > 0 }

func (b *branch) Withdraw() (share *twophase.Share, announce func(replog.Ticket)) {
	w, e := b.w, &b.w.effects
	if b.Wrote() {
		taken := b.share
		if share, b.share = &taken, (twophase.Share{}); e.count > 0 {
			share.Effects, share.First, share.Last = slices.Clone(e.encoded.Buf[len(multiRecord):]), e.first, e.last
		}
	}
	if outbox := w.outbox; len(w.afterLog) > 0 {
		hub, from := w.port.PubSub, &w.engine.publisher
		announce = func(ticket replog.Ticket) { hub.Post(from, ticket, outbox) }
	}
	b.undo()
	return share, announce
}

func (b *branch) undo() {
	if b.undoing {
		b.w.undo()
		b.undoing, b.w.tentative = false, false
		b.w.tx.Stats.Changes, b.w.tx.Stats.Expired = 0, 0
	}
}

func (b *branch) Reclaim(share *twophase.Share) {
	p := &b.w.plan
	if p.reset(); share.All {
		p.flags |= WholeKeyspace
	}
	for _, key := range share.Keys {
		p.slots = append(p.slots, slots.Of([]byte(key.Name)))
	}
	p.sortSlots()
	_, _ = b.w.enter(waitForLocks, admitAlways)
}

// Apply raises no event: those of the steps are announced instead.
func (b *branch) Apply(share *twophase.Share, end replog.Position) {
	w, parser := b.w, resp.Parser{MaxBulk: config.MaxBulkLen}
	defer w.call.Mute()()
	w.replaying, w.tx.DB, w.tx.Now = true, share.First, time.Now().UnixMilli()
	w.arm()
	w.call.Reply, w.call.Settings = &b.reply, w.engine.Settings.Current()
	var args [][]byte
	for rest := share.Effects; len(rest) > 0; {
		var n int
		if args, n, _ = parser.Parse(rest, args[:0]); n == 0 {
			break
		}
		if rest, b.reply = rest[n:], (resp.Writer{}); Is(args[0], "SELECT") {
			w.tx.DB, _ = database.Selected(args)
		} else if spec, err := w.port.table.Find(args); err == nil {
			if w.tx.Tiered() {
				w.fetchCommitted(&Request{Args: args, spec: spec})
			}
			w.call.Args, w.call.Spec = args, spec
			_ = spec.Run(&w.call) // It has run on these keys before, and nobody has changed them since.
		}
	}
	if w.replaying = false; share.All {
		w.engine.blocked.Each((*Task).poke)
	}
	w.tx.SetWritten(max(end, w.tx.Written()))
}

func (b *branch) End() {
	w := b.w
	b.undo()
	w.unlock()
	if len(w.ready) > 0 {
		w.Begin()
		w.serveWaiters()
	}
	w.Finish()
	b.share, b.reply, b.whole = twophase.Share{}, resp.Writer{}, 0
	clear(b.held[:])
	b.session.EndExceptions()
	w.engine.spareBranches.Put(b)
}

// undo takes back all that the worker has done since Tx.KeepUndo, and has yet to commit.
func (w *Worker) undo() {
	w.tx.Undo()
	w.effects.drop()
	w.dropMessages()
}

func (w *Worker) dropMessages() {
	clear(w.afterLog)
	w.afterLog, w.outbox = w.afterLog[:0], pubsub.Outbox{}
}
