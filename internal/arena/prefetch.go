//go:build amd64 || arm64

package arena

// prefetch hints that the cache line at address, and the next, will be read.
func prefetch(address uintptr)
