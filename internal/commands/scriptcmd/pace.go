package scriptcmd

import (
	"time"

	"golang.org/x/time/rate"
)

// maxCharge bounds what one stretch counts for, since a run may have spent it waiting for a lock.
const maxCharge = 10 * time.Millisecond

// pace holds long runs together to three quarters of the cores, or to one. The
// runtime would give each of them 10 ms in turn, so that a few hundred would keep
// event loops and heartbeats waiting for seconds.
type pace struct{ microseconds *rate.Limiter }

func newPace(cores int) pace {
	return pace{rate.NewLimiter(rate.Limit(max(1, 0.75*float64(cores))*1e6), int(maxCharge.Microseconds()))}
}

// charge counts a stretch that a run has just spent, and returns how long it must rest.
func (p pace) charge(now time.Time, spent time.Duration) time.Duration {
	return p.microseconds.ReserveN(now, int(min(spent, maxCharge).Microseconds())).DelayFrom(now)
}
