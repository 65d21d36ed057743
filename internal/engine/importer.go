package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"shoal/internal/base/database"
	"shoal/internal/engine/admission"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// Why a copy of slots cannot go on.
var (
	ErrFlushed   = errors.New("the keyspace was flushed")
	ErrNotMaster = errors.New("this node is no longer a master")
)

// slotTable is a set of slots.
type slotTable [slots.Count]bool

func tableOf(ranges []slots.Range) *slotTable {
	t := new(slotTable)
	for _, r := range ranges {
		for s := range r.All() {
			t[s] = true
		}
	}
	return t
}

// NewImporter returns a Replayer for a master's copy of slots that it does not
// serve. What it runs goes to the master's own log. It waits while writes are
// paused, until ctx ends. It takes scripts and functions. It refuses a command on any other slot, and all
// commands once the node has been flushed, is a replica or serves their slot.
func (e *Engine) NewImporter(ctx context.Context, ranges []slots.Range) *Replayer {
	r, own, flushes := e.NewReplayer(true), tableOf(ranges), e.Keyspace.Flushes()
	r.quit = ctx.Done()
	r.log = func(first database.ID, record []byte) replog.Position {
		return e.Log.AppendIn(first, r.DB, e.asMoving(record))
	}
	r.admit = func(w *Worker) (outcome, error) {
		p := &w.plan
		p.retry = e.Control.StateChanged()
		state := e.Control.State()
		switch {
		case ctx.Err() != nil:
			return refused, ctx.Err()
		case len(p.selects) > 0 && len(p.slots) == 0 && !p.writes():
			return admitted, nil
		case slices.ContainsFunc(p.slots, func(s slots.Slot) bool { return !own[s] }), len(p.slots) == 0 && p.flags&Amends == 0:
			return refused, errors.New("a command is outside the slots that are moving")
		case state.Replica || state.Loading:
			return refused, ErrNotMaster
		case e.Keyspace.Flushes() != flushes:
			return refused, ErrFlushed
		case state.Routes != nil && len(p.slots) > 0 && state.Routes.Slots[p.slots[0]].Status.Serves():
			return refused, fmt.Errorf("this node serves slot %d", p.slots[0])
		case state.WritesPaused(), state.ClientPause != admission.NoPause:
			return notAdmitted, nil
		}
		return admitted, nil
	}
	return r
}

// DropSlots deletes a master's copy of slots that it does not serve, by a logged
// record for each. It waits and refuses as an importer does.
func (e *Engine) DropSlots(ctx context.Context, ranges []slots.Range) error {
	_, err := e.NewImporter(ctx, ranges).Apply(AppendDrop(nil, ranges))
	return err
}

// AppendDrop appends the records that empty slots.
func AppendDrop(dst []byte, ranges []slots.Range) []byte {
	for _, r := range ranges {
		for s := range r.All() {
			dst = resp.AppendCommand(dst, "CLUSTER", "FLUSHSLOT", strconv.Itoa(int(s)))
		}
	}
	return dst
}
