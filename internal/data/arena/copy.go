package arena

import "runtime"

// copyStep takes about a millisecond.
const copyStep = 4 << 20

// Copy is copy for bytes that may be hundreds of megabytes. dst must not begin
// inside src. The runtime cannot interrupt one copy, so a garbage collection that
// starts during a long one stops the whole process, heartbeats too, until it ends.
func Copy(dst, src []byte) (n int) {
	for min(len(dst), len(src))-n > copyStep {
		n += copy(dst[n:], src[n:n+copyStep])
		runtime.Gosched()
	}
	return n + copy(dst[n:], src[n:])
}
