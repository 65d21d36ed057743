package feed

import (
	"fmt"
	"slices"

	"shoal/internal/engine/twophase"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/internal/wire/feedwire"
)

// This file puts the shards' logs in one order. A record waits only for these:
//
//   - A mark that receives slots waits for the mark that released them.
//   - A home's commit waits for each participant's Prepared record, which has its effects.
//     The whole transaction is yielded there.
//   - A participant's Resolved record waits for that commit.
//   - Whatever uses slots that are being copied waits for the end of the copy.
//
// The first three wait for a record with a lower time, so no circle can form. The second and
// third do not wait for a shard that is being copied, whose log stands still meanwhile: the
// transaction then comes in parts, each in the place of its own shard's record.

// take yields what a stream's next record has, or reports false if that must wait.
func (r *Reader) take(s *stream, rec *record) bool {
	var taken bool
	switch a := rec.attempt; {
	case rec.gone != nil:
		s.gone = rec.gone
		return true
	case rec.start != nil:
		return r.takeStart(s, rec)
	case s.rewind > 0:
		s.recall(rec)
		return true
	case rec.mark != nil:
		taken = r.takeMark(s, rec.mark)
	case r.waitsForCopy(s, rec.effects):
	case a == nil || a.kind == twophase.Forgotten:
		taken = true
		r.yield(s, rec.effects, false)
	case a.kind == twophase.Prepared:
		taken, s.doubts = true, append(s.doubts, &doubt{id: a.id, share: a.share, begin: rec.begin, time: s.time})
	case a.kind == twophase.Committed:
		taken = r.takeCommit(s, rec)
	default:
		taken = r.takeResolved(s, rec)
	}
	if taken {
		s.position = rec.end
	}
	return taken
}

func (r *Reader) takeStart(s *stream, rec *record) bool {
	start := rec.start
	if start.Time == 0 {
		s.position, s.linked = rec.end, true
		return true
	}
	if r.copier.overlaps(start.Slots) {
		return false
	}
	reason := "the log of shard %s no longer reaches back to the cursor: raise its repl-backlog-size, or read faster"
	if start.Forgotten {
		reason = "shard %s does not know the log that was being read, and may have lost writes"
	}
	s.restart(rec)
	r.lose(start.Slots, s.time, Gap{Reason: fmt.Sprintf(reason, s.shard), Forgotten: start.Forgotten})
	return true
}

func (r *Reader) takeMark(s *stream, m *logmark.Mark) bool {
	s.time = max(s.time, m.Time) // even if it waits, since another stream may wait for that time
	var other *stream
	if id := feedwire.Short(m.Shard); isID(id) {
		other = r.stream(id)
	}
	if m.Kind == logmark.Released && other != nil {
		r.revive(other)
	}
	if m.Kind != logmark.Received {
		return true
	}
	if other != nil && !other.hasPassed(m.After) || r.copier.overlaps(m.Slots) {
		return false
	}
	switch {
	case other == nil:
		r.lose(m.Slots, s.time, Gap{Reason: fmt.Sprintf("shard %s took slots without their owner's consent", s.shard), Forgotten: true})
	case m.After <= other.start || m.After > other.time:
		r.lose(m.Slots, s.time, Gap{Reason: fmt.Sprintf("slots left shard %s in a part of its log that could not be read", other.shard)})
	}
	return true
}

func (r *Reader) takeCommit(home *stream, rec *record) bool {
	var shares []*doubt
	for _, shard := range rec.attempt.participants {
		s := r.stream(feedwire.Short(shard))
		switch i := s.doubtIndex(rec.attempt.id); {
		case i >= 0 && s.rewind == 0:
			if !r.waitsForCopy(s, s.doubts[i].share) {
				shares = append(shares, s.doubts[i])
			}
		case !s.copying && !s.hasPassed(home.time):
			return false
		}
	}
	all := effects{commands: rec.commands}
	all.addRare(rec.rare)
	for _, d := range shares {
		d.taken, all.commands = true, append(all.commands, d.share.commands...)
		all.addRare(d.share.rare)
	}
	r.yield(home, all, len(shares) < len(rec.attempt.participants))
	return true
}

func (e *effects) addRare(more *rareEffects) {
	if more != nil {
		own := e.rarely()
		own.asked, own.split = append(own.asked, more.asked...), own.split.Union(more.split)
	}
}

func (r *Reader) takeResolved(s *stream, rec *record) bool {
	a, wrote := rec.attempt, rec.commands != nil || rec.rare != nil
	i := s.doubtIndex(a.id)
	if i < 0 {
		s.inherited = max(s.inherited-1, 0)
		r.yield(s, rec.effects, wrote)
		return true
	}
	switch d := s.doubts[i]; {
	case d.taken && !wrote: // An operator has overruled the commit.
		undone := slotsOf(d.share.all())
		if r.copier.overlaps(undone) {
			return false
		}
		if len(undone) > 0 {
			r.lose(undone, s.time, Gap{Reason: fmt.Sprintf("a transaction was aborted on shard %s after its home had committed it", s.shard)})
		}
	case d.taken, !wrote:
	default:
		if a.decided != 0 {
			if home := r.stream(feedwire.Short(a.id.Home)); !home.copying && !home.hasPassed(a.decided+1) {
				return false
			}
		}
		r.yield(s, rec.effects, true)
	}
	s.doubts = slices.Delete(s.doubts, i, i+1)
	return true
}

func (e *effects) all() []Command {
	if e.rare == nil {
		return e.commands
	}
	return slices.Concat(e.commands, e.rare.asked)
}

// waitsForCopy reports whether effects on a shard would race with a copy that is open.
func (r *Reader) waitsForCopy(s *stream, e effects) bool {
	if len(r.copier.slots) == 0 {
		return false
	}
	commands := e.all()
	return r.copier.overlaps(slotsOf(commands)) || e.rare != nil && r.copier.overlaps(e.rare.split) ||
		s.copying && slices.ContainsFunc(commands, func(c Command) bool { return c.Kind == OnCatalog })
}

// yield makes a Change, at a stream's time, of those effects that no copy stands for.
func (r *Reader) yield(s *stream, e effects, partial bool) {
	if partial {
		r.unsettle(s.time)
	}
	commands, covered := r.uncovered(e.all(), s.time)
	splits := e.rare != nil && len(e.rare.split) > 0
	if len(commands) > 0 {
		r.ready = append(r.ready, &Change{Time: s.time.Wall(), Shard: s.shard, Commands: commands, Partial: partial || covered || splits})
	}
	if splits {
		r.lose(e.rare.split, s.time, Gap{Reason: fmt.Sprintf("shard %s was flushed or swapped while a slot moved key by key", s.shard)})
	}
}

// lose notes that changes to some slots, up to a time, are missing.
func (r *Reader) lose(set topology.SlotSet, until logmark.Time, gap Gap) {
	r.unsettle(until)
	// What such a gap hides may show in any other shard's log, up to its present.
	r.settledBy = r.surveyor.hurry()
	if gap.Slots = set.Minus(r.coveredAt(until)); gap.Forgotten {
		gap.Slots = set
	}
	if len(gap.Slots) > 0 {
		r.lacking = r.lacking.Union(gap.Slots)
		r.ready = append(r.ready, &gap)
	}
}
