package arena

import "unsafe"

// PrefetchBytes starts to bring the first kilobyte of p into the cache, but for the two lines
// that Prefetch has brought. A walk through packed elements would miss them one after another.
func PrefetchBytes(p []byte) {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(p)))
	for at := start + cacheLine; at < start+uintptr(min(len(p), 1<<10)); at += 2 * cacheLine {
		prefetch(at, at+cacheLine)
	}
}
