//go:build !linux

package tier

// ring is asynchronous I/O, which only Linux has here.
type ring struct{}

func newRing(*Store) *ring { return nil }
func (*ring) close() error { return nil }
func (*ring) add(*Read)    {}
