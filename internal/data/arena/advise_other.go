//go:build !linux

package arena

import "golang.org/x/sys/unix"

func adviseHuge([]byte) {}

// discard returns chunk[from:to] to the system. A refusal costs memory, not data.
func discard(chunk []byte, from, to int) { _ = unix.Madvise(chunk[from:to], unix.MADV_FREE) }
