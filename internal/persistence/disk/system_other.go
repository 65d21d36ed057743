//go:build !linux

package disk

func (osFile) Reserve(_, _ int64) error { return nil }

// BootID returns a text that changes when the machine restarts, or "" if the
// system does not tell.
func BootID() string { return "" }
