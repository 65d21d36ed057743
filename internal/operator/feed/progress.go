package feed

import (
	"math"
	"slices"
	"time"

	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/slots"
)

// progressStep is the least time between two Progress events. It may pass in the logs, which a
// reader that catches up takes fast, or on the wall, since logs that are ahead of it nearly stand still.
const progressStep = 50 * time.Millisecond

// coveredAt returns the slots whose changes at a time are in a copy, made or yet to be made.
func (c *coverage) coveredAt(t logmark.Time) topology.SlotSet {
	set := c.lacking
	for _, cut := range c.cuts {
		if t < cut.time {
			set = set.Union(cut.slots)
		}
	}
	return set
}

func (c *coverage) covers(slot slots.Slot, t logmark.Time) bool {
	return c.lacking.Has(slot) || slices.ContainsFunc(c.cuts, func(cut cut) bool { return t < cut.time && cut.slots.Has(slot) })
}

// uncovered returns what is left of commands at a time, and whether a copy has any of them.
func (c *coverage) uncovered(commands []Command, t logmark.Time) (rest []Command, covered bool) {
	rest = commands[:0]
	for _, command := range commands {
		switch command.Kind {
		case OnCatalog:
		case OnKeys: // Where keys do not share a slot, all slots are alike.
			if !c.whole && c.covers(slots.Of(command.Keys[0]), t) {
				covered = true
				continue
			}
		default:
			left := command.Slots.Minus(c.coveredAt(t))
			if covered = covered || left.Len() < command.Slots.Len(); len(left) == 0 {
				continue
			}
			command.Slots = left
		}
		rest = append(rest, command)
	}
	return rest, covered
}

// unsettle rules out that any moment before a time is whole.
func (c *coverage) unsettle(until logmark.Time) { c.whole, c.since = false, max(c.since, until) }

// safeTime returns the time up to which every change has been yielded, or 0. A shard that is
// gone counts until the others have passed all that they had received from it.
func (r *Reader) safeTime() logmark.Time {
	const never = logmark.Time(math.MaxInt64)
	live, all := never, never
	for _, s := range r.streams {
		if s.gone == nil {
			live = min(live, s.time-1)
		}
	}
	r.streams = slices.DeleteFunc(r.streams, func(s *stream) bool { return s.gone != nil && !s.copying && live >= s.gone.time })
	for _, s := range r.streams {
		all = min(all, s.time-1)
	}
	if all == never {
		return 0
	}
	return all
}

// report yields a Progress if there is enough of it.
func (r *Reader) report() bool {
	safe := r.safeTime()
	if safe <= r.reported {
		return false
	}
	becomesWhole := !r.whole && r.isWholeAt(safe)
	if !becomesWhole && safe.Wall().Sub(r.reported.Wall()) < progressStep && time.Since(r.reportedAt) < progressStep {
		return false
	}
	if r.reported, r.reportedAt = safe, time.Now(); becomesWhole {
		r.whole, r.cuts = true, nil
	}
	p := &Progress{Time: safe.Wall(), Whole: r.whole}
	if r.whole {
		p.Since = r.since.Wall()
	}
	r.ready = append(r.ready, p)
	return true
}

// isWholeAt also asks that no transaction be left whose other parts may have come alone, or in a copy.
func (r *Reader) isWholeAt(safe logmark.Time) bool {
	return len(r.lacking) == 0 && r.settledBy == 0 && safe >= r.since && !slices.ContainsFunc(r.streams, func(s *stream) bool {
		return s.inherited > 0 || s.rewind > 0 || slices.ContainsFunc(s.doubts, func(d *doubt) bool { return !d.taken && d.time <= r.since })
	})
}
