package pulse

import (
	"context"
	"time"
)

// Sleep waits for d, whatever the pulse. If ctx ends first, it returns its error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
