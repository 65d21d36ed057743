package server

// interest is what a poller watches a descriptor for. Pollers are level-triggered.
type interest uint8

const (
	reading interest = 1 << iota
	writing
)

// event names a descriptor that is ready, if only for writing.
type event struct {
	fd int32
	// broken means that nothing more can be read or written.
	readable, broken bool
}
