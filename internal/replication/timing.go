package replication

import (
	"context"
	"time"

	"shoal/internal/base/pulse"
)

// every calls do once a period until stop is called, which waits for it.
func every(period time.Duration, do func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for pulse.Sleep(ctx, period) == nil {
			do()
		}
	}()
	return func() { cancel(); <-done }
}
