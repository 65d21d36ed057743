// Package compact spells the fields of a binary record: numbers as varints, and bytes
// and lists after their length.
package compact

import (
	"encoding/binary"
	"errors"
)

// Writer appends fields to itself.
type Writer []byte

// Number appends a number.
func (w *Writer) Number(n uint64) { *w = binary.AppendUvarint(*w, n) }

// Count appends the length of a list.
func (w *Writer) Count(n int) { w.Number(uint64(n)) }

// Flags appends up to 64 booleans, as one number.
func (w *Writer) Flags(flags ...bool) {
	var bits uint64
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	w.Number(bits)
}

// Bytes appends bytes.
func (w *Writer) Bytes(b []byte) {
	w.Count(len(b))
	*w = append(*w, b...)
}

// Text appends a string.
func (w *Writer) Text(s string) {
	w.Count(len(s))
	*w = append(*w, s...)
}

// ErrMalformed is for a record that ends too soon, or goes on after its last field.
var ErrMalformed = errors.New("the record is malformed")

// Reader takes fields from the start of Rest. After a fault it gives only zeroes.
type Reader struct {
	Rest   []byte
	failed bool
}

// Number takes a number.
func (r *Reader) Number() uint64 {
	n, size := binary.Uvarint(r.Rest)
	if size <= 0 {
		return r.fail()
	}
	r.Rest = r.Rest[size:]
	return n
}

// Below takes a number that must be less than limit.
func (r *Reader) Below(limit int) int {
	n := r.Number()
	if n >= uint64(limit) {
		n = r.fail()
	}
	return int(n)
}

// Count takes the length of a list, each of whose elements has a byte at least.
func (r *Reader) Count() int {
	n := r.Number()
	if n > uint64(len(r.Rest)) {
		n = r.fail()
	}
	return int(n)
}

// Flags takes what Writer.Flags appended.
func (r *Reader) Flags(flags ...*bool) {
	bits := r.Number()
	for i, flag := range flags {
		*flag = bits>>i&1 != 0
	}
}

// Bytes takes bytes, which stay part of the record.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	b := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return b
}

// Text takes a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

func (r *Reader) fail() uint64 {
	r.Rest, r.failed = nil, true
	return 0
}

// End returns an error unless the fields were sound, and the last has been taken.
func (r *Reader) End() error {
	if r.failed || len(r.Rest) > 0 {
		return ErrMalformed
	}
	return nil
}
