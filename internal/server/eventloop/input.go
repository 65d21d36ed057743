package eventloop

import (
	"os"

	"golang.org/x/sys/unix"

	"shoal/internal/data/arena"
)

// Input is the bytes that have been received and not yet run.
type Input struct {
	// Pending lies in Own, or during a round in the loop's shared buffer.
	Pending []byte
	Own     []byte
	Shared  bool
}

// Room returns where to read at least that much more, once Pending is in Own. Memory follows the
// bytes received: when it is full it grows by wanted, but by a quarter at least, and to double at most.
func (in *Input) Room(least, wanted int) []byte {
	if size := len(in.Pending); cap(in.Pending)-size < least {
		// Moving is worth it only if it frees half.
		if cap(in.Own) < 2*size+least {
			defer discard(in.Own)
			in.Own = make([]byte, size+min(size, max(wanted, size/4))+least)
		}
		in.Pending = in.Own[:arena.Copy(in.Own, in.Pending)]
	}
	return in.Pending[len(in.Pending):cap(in.Pending)]
}

// discard gives the pages of a large buffer that has been outgrown to the system. A
// request that keeps growing leaves garbage faster than the runtime collects it.
func discard(buffer []byte) {
	const large = 2 << 20
	if size := cap(buffer); size >= large {
		_ = unix.Madvise(buffer[:size-size%os.Getpagesize()], unix.MADV_DONTNEED) // if refused, the collector does it
	}
}

// Shrink gives up a buffer that is larger than keep, and mostly empty.
func (in *Input) Shrink(keep int) {
	if cap(in.Own) > max(keep, 4*len(in.Pending)) {
		in.Pending = append([]byte(nil), in.Pending...)
		in.Own = in.Pending[:cap(in.Pending)]
	}
}

// Keep ends the use of the shared buffer.
func (in *Input) Keep() {
	switch {
	case len(in.Pending) == 0:
		in.Pending = in.Own[:0]
	case in.Shared:
		in.Pending = append(in.Own[:0], in.Pending...)
		in.Own = in.Pending[:cap(in.Pending)]
	}
	in.Shared = false
}
