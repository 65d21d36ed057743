package tier

import (
	"errors"
	"io/fs"
	"os"
	"reflect"

	"golang.org/x/sys/unix"
)

// blockSize aligns the offset, the length and the memory of each read and write, as direct I/O needs.
const blockSize = 4 << 10

func roundDown(n int64) int64 { return n &^ (blockSize - 1) }
func roundUp(n int64) int64   { return roundDown(n + blockSize - 1) }

// aligned returns a buffer that starts at a block's boundary. The Go heap moves nothing.
func aligned(size int64) []byte {
	b := make([]byte, size+blockSize)
	skip := int64(-reflect.ValueOf(b).Pointer() % blockSize)
	return b[skip : skip+size : skip+size]
}

// file is a segment's. It bypasses the page cache, which would take the memory that the tier is to save.
type file struct {
	*os.File
	fd int
	// cached means that the file system has no direct I/O, so that each call drops its pages instead.
	cached bool
}

// read fills as much of b as the file has. Unlike ReadAt it makes one call, since after
// a short read the next would not be aligned.
func (f *file) read(b []byte, offset int64) ([]byte, error) {
	n, err := unix.Pread(f.fd, b, offset)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Pread(f.fd, b, offset)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: f.Name(), Err: err}
	}
	f.uncache(offset, len(b))
	return b[:n], nil
}

func (f *file) write(b []byte, offset int64) error {
	_, err := f.WriteAt(b, offset)
	f.uncache(offset, len(b))
	return err
}
