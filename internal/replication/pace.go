package replication

import (
	"math"
	"time"

	"shoal/internal/pulse"
)

const (
	// pacePeriod is one cycle of pausing and resuming writes.
	pacePeriod = 20 * time.Millisecond
	// maxPause is the greatest share of a cycle for which writes are paused.
	maxPause = 0.98
	// stalledAfter is how long a replica may show no sign of life before the
	// master stops slowing down for it.
	stalledAfter = 2 * keepAlivePeriod
)

// bufferLimit returns how far behind a replica may fall. The backlog is kept
// anyway, so the limit is never below it.
func (e *Engine) bufferLimit() int64 {
	settings := e.settings()
	if settings.ClientOutputBufferLimit.Replica.Hard == 0 {
		return math.MaxInt64
	}
	return max(settings.ClientOutputBufferLimit.Replica.Hard, settings.ReplBacklogSize)
}

// pacer decides how much to slow the master's writers so that a full sync ends.
// Otherwise the writes made during the sync could overflow the replica's buffer,
// and it would start again for ever.
type pacer struct {
	lag int64
	// pressure rises while the replica is being sent the log and does not gain.
	pressure float64
}

// next returns the share of the next cycle for which writes should pause.
func (p *pacer) next(lag, limit int64, sendingLog bool) float64 {
	if sendingLog && lag >= p.lag {
		p.pressure = min(p.pressure+0.02, maxPause)
	} else {
		p.pressure = max(p.pressure-0.005, 0)
	}
	p.lag = lag
	// Nothing is paused while the buffer is under half full.
	fill := float64(lag) / float64(limit)
	return min(max((fill-0.5)/0.3, p.pressure), maxPause)
}

// pace runs from the start of a full sync until the replica has caught up.
func (r *replica) pace() {
	var (
		pacer    pacer
		sent     int64
		lastSent = time.Now()
	)
	for !r.feed.caughtUp.Load() && r.ctx.Err() == nil {
		if now := r.feed.sent.Load(); now != sent {
			sent, lastSent = now, time.Now()
		}
		share := pacer.next(r.feed.reader.Lag(), r.engine.bufferLimit(), r.online() && r.acked.Load() >= 0)
		pause := time.Duration(share * float64(pacePeriod))
		if pause > 0 && min(time.Since(lastSent), since(&r.heard)) < stalledAfter {
			resume := r.engine.Admission.PauseWrites()
			_ = pulse.Sleep(r.ctx, pause)
			resume()
		}
		_ = pulse.Sleep(r.ctx, pacePeriod-pause)
	}
}
