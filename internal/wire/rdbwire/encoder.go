package rdbwire

import (
	"encoding/binary"
	"io"
	"math"

	"shoal/internal/wire/rdbwire/lzf"
	"shoal/internal/wire/rdbwire/packed"
	"shoal/internal/wire/resp"
)

const (
	// chunkSize is how much an Encoder gathers before it writes.
	chunkSize = 256 << 10
	// Shorter strings are not worth compressing.
	minCompressed = 21
	// Longer strings are stored plain: compressing needs a copy of their size.
	maxCompressed = 16 << 20
)

// Encoder writes RDB primitives. After a failed write it discards everything,
// and Err says why.
type Encoder struct {
	out        io.Writer
	buf        []byte
	sum        uint64
	err        error
	compressor *lzf.Compressor
	compressed []byte
	listpack   packed.Listpack
}

// NewEncoder returns an Encoder that writes to out. With a nil compressor it
// stores strings plain.
func NewEncoder(out io.Writer, compressor *lzf.Compressor) *Encoder {
	return &Encoder{out: out, compressor: compressor, buf: make([]byte, 0, 512)}
}

// Reset makes it a new Encoder for the same writer, and keeps its memory.
func (e *Encoder) Reset(compressor *lzf.Compressor) {
	e.buf, e.sum, e.err, e.compressor = e.buf[:0], 0, nil, compressor
}

// Listpack returns an empty listpack to build a string in. It is the same one each time.
func (e *Encoder) Listpack() *packed.Listpack {
	e.listpack.Reset()
	return &e.listpack
}

// Err returns the first write error.
func (e *Encoder) Err() error { return e.err }

// Byte writes one byte.
func (e *Encoder) Byte(b byte) { e.buf = append(e.buf, b) }

// Raw writes p with no length before it.
func (e *Encoder) Raw(p []byte) {
	if len(e.buf)+len(p) > chunkSize {
		e.flush()
		for ; len(p) > chunkSize; p = p[chunkSize:] {
			e.write(p[:chunkSize])
		}
	}
	e.buf = append(e.buf, p...)
}

// Int64 writes eight little-endian bytes, the form of times.
func (e *Encoder) Int64(n int64) { e.buf = binary.LittleEndian.AppendUint64(e.buf, uint64(n)) }

// Float64 writes a binary double.
func (e *Encoder) Float64(f float64) { e.Int64(int64(math.Float64bits(f))) }

// Length writes a length, a count or any other unsigned number.
func (e *Encoder) Length(n uint64) {
	if len(e.buf) >= chunkSize {
		e.flush()
	}
	switch {
	case n < 1<<6:
		e.buf = append(e.buf, byte(n))
	case n < 1<<14:
		e.buf = append(e.buf, length14|byte(n>>8), byte(n))
	case n <= math.MaxUint32:
		e.buf = binary.BigEndian.AppendUint32(append(e.buf, length32), uint32(n))
	default:
		e.buf = binary.BigEndian.AppendUint64(append(e.buf, length64), n)
	}
}

// String writes s in its shortest form: as an integer, compressed or plain.
func (e *Encoder) String(s []byte) {
	if n, ok := resp.ParseInt(s); ok && int64(int32(n)) == n {
		e.integer(int32(n))
		return
	}
	if e.compressor != nil && len(s) >= minCompressed && len(s) <= maxCompressed {
		e.compressed = e.compressor.Append(e.compressed[:0], s)
		if len(e.compressed) < len(s)-4 {
			e.Byte(stringLZF)
			e.Length(uint64(len(e.compressed)))
			e.Length(uint64(len(s)))
			e.Raw(e.compressed)
			return
		}
	}
	e.Length(uint64(len(s)))
	e.Raw(s)
}

func (e *Encoder) integer(n int32) {
	var space [5]byte
	code, width := byte(stringInt32), 4
	switch n {
	case int32(int8(n)):
		code, width = stringInt8, 1
	case int32(int16(n)):
		code, width = stringInt16, 2
	}
	if len(e.buf) >= chunkSize {
		e.flush()
	}
	e.buf = append(e.buf, binary.LittleEndian.AppendUint32(append(space[:0], code), uint32(n))[:1+width]...)
}

// Finish writes the checksum of all that went before, and whatever is still
// buffered.
func (e *Encoder) Finish() error {
	e.Int64(int64(Checksum(e.sum, e.buf)))
	if e.err == nil {
		_, e.err = e.out.Write(e.buf)
	}
	return e.err
}

func (e *Encoder) flush() {
	e.write(e.buf)
	e.buf = e.buf[:0]
}

func (e *Encoder) write(p []byte) {
	if e.err == nil {
		e.sum = Checksum(e.sum, p)
		_, e.err = e.out.Write(p)
	}
}
