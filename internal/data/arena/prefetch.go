//go:build amd64 || arm64

package arena

// prefetch hints that the cache lines at two addresses will be read.
func prefetch(first, second uintptr)
