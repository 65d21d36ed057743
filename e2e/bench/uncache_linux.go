package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// uncache drops a file's clean pages. A refusal only favours the peer.
func uncache(file *os.File) { _ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) }
