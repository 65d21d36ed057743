package pulse

import (
	"context"
	"time"
)

// Sleep waits for d, whatever the pulse. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, d time.Duration) error { return SleepUntil(ctx, d, nil) }

// Await waits for a multiple of period. It passes over one that is less than half a period
// away, so that a loop which compares each round with the last has time to see a change.
// If ctx ends first, it returns the cause.
func Await(ctx context.Context, period time.Duration) error {
	return Sleep(ctx, untilAfter(period/2, period))
}

// SleepUntil is Sleep, but also ends when it receives from wake.
func SleepUntil(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
