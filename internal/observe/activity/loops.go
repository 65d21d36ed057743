package activity

import "sync/atomic"

// Loops counts the work of the event loops.
type Loops struct {
	// Reads and Writes are those on clients' sockets that moved bytes.
	Reads, Writes atomic.Int64
	// RoundTime is the sum of the rounds' times, in nanoseconds.
	Rounds, RoundTime atomic.Int64
	// These are the most bytes that have waited for one client since they were last taken.
	PeakInput, PeakOutput atomic.Int64
}

// Waiting notes what one client has yet to run and to be sent.
func (l *Loops) Waiting(input, output int) {
	raise(&l.PeakInput, int64(input))
	raise(&l.PeakOutput, int64(output))
}

func raise(peak *atomic.Int64, n int64) {
	for old := peak.Load(); n > old && !peak.CompareAndSwap(old, n); {
		old = peak.Load()
	}
}

func (l *Loops) reset() {
	for _, count := range []*atomic.Int64{&l.Reads, &l.Writes, &l.Rounds, &l.RoundTime} {
		count.Store(0)
	}
}
