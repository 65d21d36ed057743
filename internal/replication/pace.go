package replication

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/replication/replog"
)

const (
	// pacePeriod is one cycle of pausing and resuming writes.
	pacePeriod = 20 * time.Millisecond
	// maxPause is the greatest share of a cycle for which writes are paused, until
	// the buffer is as full as stopAt. Then they wait altogether.
	maxPause = 0.98
	stopAt   = 0.9
	// stalledAfter is how long a replica may show no progress before the master
	// stops slowing down for it.
	stalledAfter = 2 * keepAlivePeriod
	// calmFor is how long a replica must keep up by itself before its sync counts as over.
	calmFor = 30 * time.Second
)

// bufferLimits returns how far behind a replica may fall, and how far for long.
// The backlog is kept anyway, so neither is ever below it.
func (repl *Replicator) bufferLimits() (hard, soft int64) {
	settings := repl.settings()
	effective := func(limit int64) int64 {
		if limit == 0 {
			return math.MaxInt64
		}
		return max(limit, settings.ReplBacklogSize)
	}
	limit := settings.ClientOutputBufferLimit.Replica
	if hard = effective(limit.Hard); repl.LogBudget != nil {
		hard = min(hard, effective(repl.LogBudget()))
	}
	return hard, effective(limit.Soft)
}

// throttle decides how much to slow the master's writers.
type throttle struct {
	lag int64
	// pressure rises while the replica should be catching up and does not gain.
	pressure float64
}

// next returns the share of the next cycle for which writes should pause.
func (t *throttle) next(lag, limit int64, catchingUp bool) float64 {
	if catchingUp && lag >= t.lag {
		t.pressure = min(t.pressure+0.02, maxPause)
	} else {
		t.pressure = max(t.pressure-0.005, 0)
	}
	t.lag = lag
	// Nothing is paused while the buffer is under half full.
	fill := float64(lag) / float64(limit)
	return min(max((fill-0.5)/0.3, t.pressure), maxPause)
}

// pacer bounds the log that waits for one replica. It drops one that falls too far
// behind, as Redis does. But the writes that overflowed the buffer once would do so
// again, in or after each full sync. So for a replica that is syncing, and for a
// node of the cluster, it slows the writers instead, while the replica makes progress.
type pacer struct {
	replica *replica
	wake    broadcast.Wakeup
	// progressAt is when the replica last took bytes, and until is when it stops
	// counting as syncing. Both are on the clock of uptime.
	progressAt, until atomic.Int64

	// These belong to the sink. burst is the most that one flush has added since
	// the replica last had everything. No replica could have taken that in time, so
	// it does not count against the limit.
	end   replog.Position
	burst int64

	mu sync.Mutex
	// resume is set while writes wait altogether.
	resume func()
}

func newPacer(r *replica, from replog.Position) *pacer {
	p := &pacer{replica: r, wake: broadcast.NewWakeup(), end: from}
	p.progressed()
	return p
}

func (p *pacer) progressed() { p.progressAt.Store(uptime()) }

func (p *pacer) prolong() { p.until.Store(uptime() + int64(calmFor)) }

// protects reports whether writers give way to the replica. On a node that is a
// replica itself, there are none to slow.
func (p *pacer) protects() bool {
	r := p.replica
	if r.reads.ID != "" {
		return since(&r.copiedAt) < stalledAfter
	}
	syncing := !r.resumed && !r.sender.caughtUp.Load() || uptime() < p.until.Load()
	// One that is loading its snapshot takes no bytes, but says when it has got on.
	loading := r.online() && r.acked.Load() < 0 && since(&r.heard) < stalledAfter
	return (syncing || r.Token != "") && (since(&p.progressAt) < stalledAfter || loading) && !r.replicator.Admission.State().Replica
}

// flushed is told of each flush of the log. behind says that the replica has not
// taken all of it, and wasBehind the same of the last.
func (p *pacer) flushed(wasBehind, behind bool) {
	r := p.replica
	end := r.replicator.Log.End()
	grown := int64(end - p.end)
	if p.end = end; !behind {
		return
	}
	if !wasBehind {
		p.burst = 0
		p.progressed()
	}
	p.burst = max(p.burst, grown)
	lag := r.sender.reader.Lag()
	switch hard, soft := r.replicator.bufferLimits(); {
	case lag <= min(hard/2, soft):
	case p.protects():
		p.prolong()
		// A cycle is too late: writers can fill a small buffer within one.
		p.stopIfFull()
		p.wake.Send()
	case lag-p.burst > hard:
		r.drop(fmt.Errorf("it is more than %d bytes behind; raise client-output-buffer-limit for replicas, or the memory limit", hard))
	}
}

// stopIfFull stops or resumes the writers, and reports whether they are stopped.
func (p *pacer) stopIfFull() bool {
	r := p.replica
	hard, _ := r.replicator.bufferLimits()
	p.mu.Lock()
	defer p.mu.Unlock()
	full := float64(r.sender.reader.Lag()) >= stopAt*float64(hard) && p.protects() && r.ctx.Err() == nil
	if full && p.resume == nil {
		p.resume = r.replicator.Admission.PauseWrites()
	} else if !full && p.resume != nil {
		p.resume()
		p.resume = nil
	}
	return full
}

// run lasts as long as the link.
func (p *pacer) run() {
	r := p.replica
	defer p.stopIfFull()
	var throttle throttle
	for r.ctx.Err() == nil {
		if p.stopIfFull() {
			_ = pulse.Sleep(r.ctx, pacePeriod/10)
			continue
		}
		hard, _ := r.replicator.bufferLimits()
		catchingUp := !r.resumed && !r.sender.caughtUp.Load()
		share := throttle.next(r.sender.reader.Lag(), hard, catchingUp && r.online() && r.acked.Load() >= 0)
		pause := time.Duration(share * float64(pacePeriod))
		if pause > 0 && p.protects() {
			resume := r.replicator.Admission.PauseWrites()
			_ = pulse.Sleep(r.ctx, pause)
			resume()
		} else if pause = 0; !catchingUp {
			throttle.pressure = 0
			select {
			case <-p.wake:
			case <-r.ctx.Done():
			}
			continue
		}
		_ = pulse.Sleep(r.ctx, pacePeriod-pause)
	}
}
