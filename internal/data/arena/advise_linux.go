package arena

import "golang.org/x/sys/unix"

// Advice is only a hint: a kernel that refuses it costs speed or memory, not data.

func adviseHuge(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }

// discard returns chunk[from:to] to the system. The kernel would fill the hole
// again to make a huge page, so huge pages end for the region around it. Regions
// are large because each can become a mapping, and a process has only 65,530.
func discard(chunk []byte, from, to int) {
	const region = hugeRegion
	_ = unix.Madvise(chunk[from/region*region:min(len(chunk), (to+region-1)/region*region)], unix.MADV_NOHUGEPAGE)
	_ = unix.Madvise(chunk[from:to], unix.MADV_DONTNEED)
}
