//go:build !linux

package pulse

import "runtime"

// Yield lets another goroutine run.
func Yield() { runtime.Gosched() }
