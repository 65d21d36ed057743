package pulse

import (
	"context"
	"time"
)

// Sleep waits for d, whatever the pulse. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, d time.Duration) error { return SleepUntil(ctx, d, nil) }

// SleepUntil is Sleep, but also ends when it receives from wake.
func SleepUntil(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
