package pulse

import "golang.org/x/sys/unix"

// Yield lets another thread have the core, if one is waiting for it. The kernel would
// otherwise leave it to a busy thread for milliseconds.
func Yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
