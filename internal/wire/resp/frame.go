package resp

import (
	"bytes"
	"errors"
	"math"
)

// errMalformed means that the stream is not RESP. Nothing after it can be read.
var errMalformed = errors.New("the reply is not in the protocol of Redis")

// Scanner splits a stream into replies, in RESP2 or RESP3. However a reply is cut
// into reads, it looks again only at the line that was cut.
type Scanner struct {
	// Of a reply that has arrived in part: how many bytes are whole values or
	// headers, and how many values come after them.
	checked, left int
}

// Next returns the length of the reply at the start of buf, or 0 if that is not
// whole. The next call must then get the same bytes, with more after them.
func (s *Scanner) Next(buf []byte) (int, error) {
	at, left := s.checked, max(s.left, 1)
	for ; left > 0; left-- {
		size, members, err := step(buf[at:])
		if size == 0 {
			s.checked, s.left = at, left
			return 0, err
		}
		at, left = at+size, left+members
	}
	*s = Scanner{}
	return at, nil
}

// step measures a plain value, or the header of an aggregate. size is 0 if it is not whole.
func step(b []byte) (size, members int, err error) {
	size = bytes.IndexByte(b, '\n') + 1
	switch {
	case size == 0:
		return 0, 0, nil
	case size < 3 || b[size-2] != '\r':
		return 0, 0, errMalformed
	}
	switch b[0] {
	case '+', '-', ':', '_', ',', '#', '(':
		return size, 0, nil
	}
	length, ok := ParseInt(b[1 : size-2])
	if !ok || length < -1 || length > math.MaxInt32 {
		return 0, 0, errMalformed
	}
	n := int(length)
	switch b[0] {
	case '$', '=', '!':
		if n >= 0 {
			size += n + 2
		}
		if size > len(b) {
			return 0, 0, nil
		}
		return size, 0, nil
	case '*', '~', '>':
		return size, max(n, 0), nil
	case '%':
		return size, 2 * max(n, 0), nil
	case '|':
		return size, 2*max(n, 0) + 1, nil
	}
	return 0, 0, errMalformed
}

// Frame is one whole reply, as a Scanner has found it, or nothing.
type Frame []byte

// Is reports whether the reply has that type.
func (f Frame) Is(mark byte) bool { return len(f) > 0 && f[0] == mark }

// Failed reports whether the reply is an error.
func (f Frame) Failed() bool { return f.Is('-') }

// Null reports whether the reply stands for no value.
func (f Frame) Null() bool {
	return f.Is('_') || string(f) == "$-1\r\n" || string(f) == "*-1\r\n"
}

// Text returns what a string, an error or a number holds.
func (f Frame) Text() []byte {
	switch {
	case len(f) == 0 || f.Null():
		return nil
	case f.Is('$') || f.Is('='):
		return f[bytes.IndexByte(f, '\n')+1 : len(f)-2]
	}
	return f[1 : len(f)-2]
}

// Int returns an integer, or 0.
func (f Frame) Int() int64 {
	n, _ := ParseInt(f.Text())
	return n
}

// Members returns the number of values in an aggregate, and those values.
func (f Frame) Members() (n int, members Frames) {
	size, n, _ := step(f)
	return n, Frames(f[size:])
}

// Frames is whole replies, one after another.
type Frames []byte

// Next takes the first, or nothing if none is left.
func (f *Frames) Next() Frame {
	size, _ := new(Scanner).Next(*f)
	first := Frame((*f)[:size])
	*f = (*f)[size:]
	return first
}

// Step takes a plain value, or only the header of an aggregate, whose members come
// next. Unlike Next, it lets a walk through nested replies pass each byte once.
func (f *Frames) Step() (head Frame, members int) {
	size, members, _ := step(*f)
	head, *f = Frame((*f)[:size]), (*f)[size:]
	return head, members
}

// AppendRESP2 appends a reply of strings, numbers, nulls and aggregates as a
// client of RESP2 would have got it. A null is that of a string.
func (f Frame) AppendRESP2(dst []byte) []byte {
	w := Writer{Buf: dst}
	for rest := Frames(f); len(rest) > 0; {
		switch head, members := rest.Step(); head[0] {
		case '_':
			w.Null()
		case ',':
			w.Bulk(head.Text())
		case '%', '~', '>':
			w.Array(members)
		default:
			w.Buf = append(w.Buf, head...)
		}
	}
	return w.Buf
}
