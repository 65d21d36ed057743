// Package pulse times a process's periodic work, so that all which is due at about
// the same time shares one wake-up. An idle node spends far more on waking than on
// what it does then. The package imports nothing of Shoal.
package pulse

import "time"

// Period is that of most upkeep. Its multiples share its wake-ups.
const Period = 100 * time.Millisecond

// origin differs between processes, so that those of one host do not all wake together.
var origin = time.Now()

// Until returns the time to the next multiple of period, which must be positive.
func Until(period time.Duration) time.Duration { return period - time.Since(origin)%period }

// Next returns a channel that receives at the next multiple of period.
func Next(period time.Duration) <-chan time.Time { return time.After(Until(period)) }
