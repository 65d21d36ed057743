package rdbwire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"shoal/internal/wire/rdbwire/lzf"
)

// MaxString is the longest string that a Decoder accepts.
const MaxString = 1<<32 - 1

// Error is a fault in the input, or a failure to read it.
type Error struct {
	// Offset is how many bytes had been read.
	Offset int64
	Err    error
}

func (e *Error) Error() string { return fmt.Sprintf("at offset %d: %v", e.Offset, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Decoder reads RDB primitives. After the first fault every method returns
// zeros and Err returns an *Error, so a loop over a count must test Err. Slices
// that it returns are valid until its next call. Its memory follows the bytes
// that arrive, never a length that they announce.
type Decoder struct {
	// in is nil when window is the whole input.
	in *bufio.Reader
	// window is what in has buffered, of which at bytes have been read.
	window []byte
	at     int
	// passed counts the bytes before window, and sum is their checksum.
	passed int64
	sum    uint64
	err    error

	long, expanded []byte
}

// NewDecoder returns a Decoder that takes from in only what it decodes.
func NewDecoder(in *bufio.Reader) *Decoder { return &Decoder{in: in} }

// DecoderOf returns a Decoder for input that is already in memory.
func DecoderOf(input []byte) *Decoder { return &Decoder{window: input} }

// Offset returns the number of bytes read.
func (d *Decoder) Offset() int64 { return d.passed + int64(d.at) }

// Err returns the first fault.
func (d *Decoder) Err() error { return d.err }

// Fail records a fault at the present offset, unless there was one before.
func (d *Decoder) Fail(err error) {
	if d.err == nil {
		d.err = &Error{Offset: d.Offset(), Err: err}
		d.window = d.window[:d.at]
	}
}

// Sum returns the checksum of the bytes read, and leaves the underlying reader
// just after them.
func (d *Decoder) Sum() uint64 {
	d.sum = Checksum(d.sum, d.window[:d.at])
	if d.in != nil {
		_, _ = d.in.Discard(d.at) // They are buffered, so this cannot fail.
	}
	d.passed += int64(d.at)
	d.window, d.at = d.window[d.at:], 0
	return d.sum
}

// Raw reads n bytes. It returns nil after a fault.
func (d *Decoder) Raw(n int) []byte {
	if n > len(d.window)-d.at {
		return d.refill(n)
	}
	d.at += n
	return d.window[d.at-n : d.at : d.at]
}

func (d *Decoder) refill(n int) []byte {
	if d.in == nil || d.err != nil {
		d.Fail(io.ErrUnexpectedEOF)
		return nil
	}
	if n > d.in.Size() {
		return d.gather(n)
	}
	d.Sum()
	if _, err := d.in.Peek(n); err != nil {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		d.Fail(err)
		return nil
	}
	d.window, _ = d.in.Peek(d.in.Buffered())
	d.at = n
	return d.window[:n:n]
}

// gather reads a string that is longer than the reader's buffer.
func (d *Decoder) gather(n int) []byte {
	for d.long = d.long[:0]; len(d.long) < n; {
		piece := d.Raw(min(n-len(d.long), d.in.Size()))
		if d.err != nil {
			return nil
		}
		if len(piece) > cap(d.long)-len(d.long) {
			d.long = slices.Grow(d.long, min(n-len(d.long), len(d.long)+len(piece)))
		}
		d.long = append(d.long, piece...)
	}
	return d.long
}

var zeros [8]byte

// fixed is Raw for up to eight bytes, with zeros after a fault.
func (d *Decoder) fixed(n int) []byte {
	if b := d.Raw(n); b != nil {
		return b
	}
	return zeros[:n]
}

// Byte reads one byte.
func (d *Decoder) Byte() byte {
	if d.at < len(d.window) {
		d.at++
		return d.window[d.at-1]
	}
	return d.fixed(1)[0]
}

// Int32 reads four little-endian bytes.
func (d *Decoder) Int32() int32 { return int32(binary.LittleEndian.Uint32(d.fixed(4))) }

// Int64 reads eight little-endian bytes.
func (d *Decoder) Int64() int64 { return int64(binary.LittleEndian.Uint64(d.fixed(8))) }

// Float64 reads a binary double.
func (d *Decoder) Float64() float64 { return math.Float64frombits(uint64(d.Int64())) }

// TextFloat64 reads a double in the form that Redis wrote before 4.0.
func (d *Decoder) TextFloat64() float64 {
	const nan, positiveInfinity, negativeInfinity = 253, 254, 255
	length := d.Byte()
	switch length {
	case nan:
		return math.NaN()
	case positiveInfinity:
		return math.Inf(1)
	case negativeInfinity:
		return math.Inf(-1)
	}
	f, err := strconv.ParseFloat(string(d.Raw(int(length))), 64)
	if err != nil {
		d.Fail(err)
	}
	return f
}

// Length reads a length, a count or any other unsigned number. It may be
// false, so nothing may be allocated by it.
func (d *Decoder) Length() uint64 { return d.lengthFrom(d.Byte()) }

func (d *Decoder) lengthFrom(first byte) uint64 {
	switch {
	case first < length14:
		return uint64(first)
	case first < length32:
		return uint64(first-length14)<<8 | uint64(d.Byte())
	case first == length32:
		return uint64(binary.BigEndian.Uint32(d.fixed(4)))
	case first == length64:
		return binary.BigEndian.Uint64(d.fixed(8))
	}
	d.Fail(fmt.Errorf("invalid length encoding %#x", first))
	return 0
}

// String reads a string in any of its forms.
func (d *Decoder) String() []byte {
	var n int64
	switch first := d.Byte(); first {
	case stringInt8:
		n = int64(int8(d.Byte()))
	case stringInt16:
		n = int64(int16(binary.LittleEndian.Uint16(d.fixed(2))))
	case stringInt32:
		n = int64(d.Int32())
	case stringLZF:
		return d.expand()
	default:
		return d.Raw(d.stringSize(d.lengthFrom(first)))
	}
	d.expanded = strconv.AppendInt(d.expanded[:0], n, 10)
	return d.expanded
}

func (d *Decoder) expand() []byte {
	stored, size := d.stringSize(d.Length()), d.stringSize(d.Length())
	s, err := lzf.Expand(d.expanded, d.Raw(stored), size)
	if err != nil {
		d.Fail(err)
		return nil
	}
	d.expanded = s
	return s
}

func (d *Decoder) stringSize(n uint64) int {
	if n > MaxString {
		d.Fail(fmt.Errorf("a string claims to be %d bytes long", n))
		return 0
	}
	return int(n)
}
