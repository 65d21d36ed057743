package eventloop

// interest is what a poller watches a descriptor for. Pollers are level-triggered.
type interest uint8

const (
	reading interest = 1 << iota
	writing
)

// Event names a descriptor that is ready, if only for writing.
type Event struct {
	FD int32
	// Broken means that nothing more can be read or written.
	Readable, Broken bool
}
