package proc

import (
	"fmt"
	"time"
)

// Patience is how long to wait for something that should happen soon, even on a
// busy machine.
const Patience = 30 * time.Second

// Poll calls check until it returns nil. After timeout it returns the last error.
func Poll(timeout time.Duration, check func() error) error {
	deadline := time.Now().Add(timeout)
	for pause := time.Millisecond; ; pause = min(2*pause, 25*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", timeout, err)
		}
		time.Sleep(pause)
	}
}
