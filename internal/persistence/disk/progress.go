package disk

import (
	"context"
	"io"
	"sync/atomic"
)

// Progress counts the bytes of a load, for others to watch.
type Progress struct {
	Total, Done atomic.Int64
}

// Reader returns the bytes of f from one offset to another, counts them as they
// are read, and fails once ctx is done.
func (p *Progress) Reader(ctx context.Context, f Source, from, to int64) io.Reader {
	section := io.NewSectionReader(f, from, to-from)
	return readFunc(func(b []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		n, err := section.Read(b)
		p.Done.Add(int64(n))
		return n, err
	})
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(b []byte) (int, error) { return f(b) }
