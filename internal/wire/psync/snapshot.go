package psync

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"shoal/internal/wire/resp"
)

// markLength is the length of the mark around a snapshot of unknown length.
const markLength = 40

// Snapshot waits for the RDB file, and returns a reader of exactly its bytes, which
// must be read to its end before the stream. size is 0 if the master did not say.
func (c Client) Snapshot() (body io.Reader, size int64, err error) {
	line, err := resp.ReadLine(c.In)
	if err != nil {
		return nil, 0, err
	}
	if mark, ok := bytes.CutPrefix(line, []byte("$EOF:")); ok && len(mark) == markLength {
		return &markedReader{in: c.In, mark: bytes.Clone(mark)}, 0, nil
	}
	if digits, ok := bytes.CutPrefix(line, []byte("$")); ok {
		if size, err := strconv.ParseInt(string(digits), 10, 64); err == nil && size > 0 {
			return &sizedReader{io.LimitedReader{R: c.In, N: size}}, size, nil
		}
	}
	return nil, 0, fmt.Errorf("expected a snapshot, got %.100q", line)
}

// sizedReader reads N bytes, and fails if there are fewer.
type sizedReader struct{ io.LimitedReader }

func (r *sizedReader) Read(p []byte) (int, error) {
	n, err := r.LimitedReader.Read(p)
	if errors.Is(err, io.EOF) && r.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// markedReader reads up to a mark, consumes it, and leaves what follows unread.
type markedReader struct {
	in   *bufio.Reader
	mark []byte
	// clear is how many buffered bytes are known to come before the mark.
	clear int
	ended bool
}

func (r *markedReader) Read(p []byte) (int, error) {
	if r.clear == 0 && !r.ended {
		if _, err := r.in.Peek(len(r.mark)); err != nil {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			return 0, err
		}
		window, _ := r.in.Peek(r.in.Buffered())
		switch r.clear = bytes.Index(window, r.mark); r.clear {
		case -1:
			r.clear = len(window) - len(r.mark) + 1
		case 0:
			r.ended = true
			_, _ = r.in.Discard(len(r.mark)) // it is buffered
		}
	}
	if r.ended {
		return 0, io.EOF
	}
	n, err := r.in.Read(p[:min(len(p), r.clear)])
	r.clear -= n
	return n, err
}
