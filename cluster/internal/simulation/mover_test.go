package simulation

import (
	"time"

	"shoal/cluster/internal/move"
	"shoal/cluster/internal/shard"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// mover drives a process's machine of migrations, and models their streams.
type mover struct {
	moves move.Machine
	// leads is the epoch that the process leads, and movesIn the one that the
	// machine has been told.
	leads, movesIn uint64
	holds          map[topology.MigrationID]topology.SlotSet
	ends           map[topology.MigrationID]*end
	// drops counts the drops started and stopped, which tells a stale one.
	drops int
}

// pipe is the connection of one migration. What was sent can still be read after
// the source has gone.
type pipe struct {
	source, target   *end
	sent             []edit
	applied          int
	ended, confirmed bool
}

// end is one side's use of a pipe.
type end struct {
	*process
	*pipe
	job     topology.Migration
	closed  bool
	heardAt time.Duration
	// cursor is how many of its records a source has looked at.
	cursor int
}

// stepMoves needs no timer, since the shard's machine steps often enough.
func (p *process) stepMoves() {
	effects, _ := p.moves.Step(move.Facts{Now: p.clock(), NodeTimeout: p.config.NodeTimeout, Self: p.id, Topology: p.view, Leads: p.movesIn})
	for _, effect := range effects {
		p.log("%s: %T%+v", p.id, effect, effect)
		p.performMove(effect)
		if p.onMoveEffect != nil {
			p.onMoveEffect(p)
		}
	}
}

func (p *process) performMove(effect move.Effect) {
	switch e := effect.(type) {
	case move.Send:
		source := p.openEnd(e.Migration)
		source.source, source.sent, source.cursor = source, p.contents(e.Migration.Slots), len(p.records)
		source.poll(source.push)
	case move.Receive:
		target := p.openEnd(e.Migration)
		if target.target = target; p.flaw != noEmptying {
			p.dropSlots(e.Migration.Slots)
		}
		target.poll(target.pull)
	case move.Hold:
		if p.flaw != noTargetHold || e.Migration.Source.Master == p.id {
			p.holds[e.Migration.ID] = e.Migration.Slots
		}
	case move.Finish:
		p.ends[e.ID].finish()
	case move.Stop:
		p.ends[e.ID].closed = true
		if p.flaw == resumeOnTrouble {
			delete(p.holds, e.ID)
		}
	case move.Release:
		delete(p.holds, e.ID)
	case move.Drop:
		p.drops++
		drop := p.drops
		p.dropSlots(e.Slots)
		p.afterGate(func() bool { return p.drops != drop }, func(passed bool) { p.moves.Dropped(passed) })
	case move.StopDrop:
		p.drops++
	case move.Propose:
		p.submit(p, shard.Propose{Change: e.Change}, p.now+nodeTimeout)
	}
}

func (p *process) openEnd(job topology.Migration) *end {
	if p.pipes[job.ID] == nil {
		p.pipes[job.ID] = &pipe{}
	}
	p.ends[job.ID] = &end{process: p, pipe: p.pipes[job.ID], job: job, heardAt: p.now}
	return p.ends[job.ID]
}

func (p *process) dropSlots(set topology.SlotSet) {
	for _, e := range p.contents(set) {
		p.importEdit(edit{key: e.key})
	}
}

func (p *process) importEdit(e edit) {
	if p.leads == 0 || p.movesIn == 0 || p.slotRefusal(e.key.slot) == "" {
		p.fail("a migration writes to %s, which is not leading, is paused or serves the slot", p.id)
	}
	p.appendRecord(record{edit: &e})
}

func (w *world) pollInterval() time.Duration { return 2*time.Millisecond + w.latency() }

// afterGate reports, unless it is stopped first, whether the log so far has passed the gate.
func (p *process) afterGate(stopped func() bool, report func(passed bool)) {
	ticket := replog.Ticket{Era: p.gate.Era(), After: p.logEnd()}
	saw, waivers := p.records, p.promise().waivers
	var check func()
	check = func() {
		switch verdict := p.gate.Check(ticket); {
		case stopped():
		case verdict == replog.Held && p.flaw != noMoveGate:
			p.after(p.pollInterval(), check)
		default:
			if promise := p.promise(); verdict == replog.Passed && waivers == promise.waivers && len(saw) > len(promise.told) {
				promise.told = saw
			}
			report(verdict != replog.Abandoned)
			p.stepMoves()
		}
	}
	p.after(0, check)
}

// poll repeats a side's work until the side is closed.
func (e *end) poll(work func()) {
	e.after(e.pollInterval(), func() {
		if !e.closed {
			work()
			e.stepMoves()
			e.poll(work)
		}
	})
}

func (e *end) fail(reason string) {
	e.closed = true
	e.moves.Broke(e.job.ID, reason)
}

// hears reports whether bytes from the other end can arrive, and fails the stream
// after too long a silence.
func (e *end) hears(other *end) bool {
	reachable := other != nil && e.talksWith(other.node) && !e.stalled[stream]
	if reachable && other.isAlive() && !other.frozen && !other.closed {
		e.heardAt = e.now
	} else if e.now-e.heardAt > nodeTimeout {
		e.fail("the stream is silent")
	}
	return reachable && !e.closed
}

// feed sends the log of the slots since the snapshot.
func (e *end) feed() {
	for _, r := range e.records[e.cursor:] {
		if r.edit != nil && e.job.Slots.Has(r.edit.key.slot) && !e.ended {
			e.sent = append(e.sent, *r.edit)
		}
	}
	e.cursor = len(e.records)
}

func (e *end) push() {
	e.feed()
	switch {
	case !e.hears(e.target):
	case e.confirmed:
		e.closed = true
		e.moves.Finished(e.job.ID)
	case len(e.sent)-e.applied <= 1:
		e.moves.Ready(e.job.ID)
	}
}

func (e *end) pull() {
	switch {
	case !e.hears(e.source):
	case e.applied < len(e.sent):
		e.importEdit(e.sent[e.applied])
		e.applied++
	case e.ended:
		e.moves.Ready(e.job.ID)
	}
}

func (e *end) finish() {
	e.afterGate(func() bool { return e.closed }, func(passed bool) {
		switch {
		case !passed:
			e.fail("the gate was abandoned")
		case e == e.source:
			e.feed()
			e.ended = true
		default:
			e.confirmed, e.closed = true, true
			e.moves.Finished(e.job.ID)
		}
	})
}
