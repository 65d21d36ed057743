// Package pulse times a process's periodic work, so that all which is due at about
// the same time shares one wake-up. An idle node spends far more on waking than on
// what it does then. The package imports nothing of Shoal.
package pulse

import (
	"sync/atomic"
	"time"
)

// Period is that of most upkeep. Its multiples share its wake-ups.
const Period = 100 * time.Millisecond

// origin differs between processes, so that those of one host do not all wake together.
var origin = time.Now()

// shift is the time.Duration after origin from which multiples count.
var shift atomic.Int64

// Reset counts the multiples from now, so that they meet the ticks of a ticker that
// has just started. Waits that are under way end when they would have.
func Reset() { shift.Store(int64(time.Since(origin))) }

// Until returns the time to the next multiple of period, which must be positive.
// A period above Period is first rounded down to a multiple of that.
func Until(period time.Duration) time.Duration { return untilAfter(0, period) }

func untilAfter(least, period time.Duration) time.Duration {
	if period > Period {
		period = period.Truncate(Period)
	}
	from := origin.Add(time.Duration(shift.Load()))
	return least + period - (time.Since(from)+least)%period
}

// Next returns a channel that receives at the next multiple of period.
func Next(period time.Duration) <-chan time.Time { return time.After(Until(period)) }
