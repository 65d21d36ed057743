package transport

// Interest is what a poller watches a descriptor for. Pollers are level-triggered.
type Interest uint8

// The interests.
const (
	Reading Interest = 1 << iota
	Writing
)

// Event names a descriptor that is ready, if only for writing.
type Event struct {
	FD int32
	// Broken means that nothing more can be read or written.
	Readable, Broken bool
}
