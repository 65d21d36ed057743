// Package rebuild spells a key's value as the commands that build it again, none
// of them large, so that a huge value holds up nobody where it arrives. They are
// commands that Redis has too, though only Shoal reads the chunks of a filter.
// It may import rdb and the packages below it.
package rebuild

import (
	"strconv"

	"shoal/internal/data/value"
	"shoal/internal/persistence/rdb"
	"shoal/internal/wire/resp"
)

// MaxCommand bounds the bytes of a command. It is passed only by one that holds
// a single element, a key of over half as much, or a type that has no pieces.
const MaxCommand = 64 << 10

const (
	// framing is the most that a command's header, or an argument's, adds.
	framing = 16
	// maxWhole is the size up to which RESTORE is tried. A payload may be larger
	// than the value, so its length is checked too.
	maxWhole = MaxCommand / 2
)

// Encoder keeps buffers between keys. The zero Encoder is ready for use, by one
// goroutine at a time.
type Encoder struct {
	emit    func(command []byte) error
	err     error
	out     resp.Writer
	payload []byte
	digits  []byte
	run     run
}

// Encode calls emit with each command, in RESP, that gives key the value v and
// its expiry, whatever it held before. A command is valid only during the call.
// The expiry comes last. Encode stops at emit's first error, and returns it.
func (e *Encoder) Encode(key []byte, v value.Value, emit func(command []byte) error) error {
	e.emit, e.err = emit, nil
	switch pieces := piecesOf(v.Type); {
	case v.Type == value.String:
		e.text(key, v)
	case pieces == nil:
		e.payload = rdb.AppendPayload(e.payload[:0], v, false)
		e.restore(key, v.ExpireAt)
	case e.fitsWhole(key, v):
		e.restore(key, v.ExpireAt)
	default:
		e.begin("DEL", key, 0)
		e.send()
		pieces(e, key, v)
		e.expire(key, v.ExpireAt)
	}
	return e.err
}

// fitsWhole leaves the value's payload in e.payload if it reports true.
func (e *Encoder) fitsWhole(key []byte, v value.Value) bool {
	if len(v.Bytes) > maxWhole || v.Object != nil && v.Object.Size() > maxWhole {
		return false
	}
	e.payload = rdb.AppendPayload(e.payload[:0], v, false)
	return len(e.payload) <= room(key)
}

// room returns the bytes that a command on key has for content, beside a few short words.
func room(key []byte) int { return max(MaxCommand-len(key), MaxCommand/2) - 16*framing }

func (e *Encoder) restore(key []byte, expireAt int64) {
	e.begin("RESTORE", key, 4)
	e.out.BulkInt(expireAt)
	e.out.Bulk(e.payload)
	e.out.BulkString("REPLACE")
	e.out.BulkString("ABSTTL")
	e.send()
}

func (e *Encoder) text(key []byte, v value.Value) {
	size := room(key)
	if len(v.Bytes) <= size && v.ExpireAt != 0 {
		e.begin("SET", key, 3)
		e.out.Bulk(v.Bytes)
		e.out.BulkString("PXAT")
		e.out.BulkInt(v.ExpireAt)
		e.send()
		return
	}
	for name, rest := "SET", v.Bytes; e.err == nil && (name == "SET" || len(rest) > 0); name = "APPEND" {
		n := min(size, len(rest))
		e.begin(name, key, 1)
		e.out.Bulk(rest[:n])
		e.send()
		rest = rest[n:]
	}
	e.expire(key, v.ExpireAt)
}

func (e *Encoder) expire(key []byte, at int64) {
	if at != 0 {
		e.begin("PEXPIREAT", key, 1)
		e.out.BulkInt(at)
		e.send()
	}
}

// begin starts a command that has more arguments after its key.
func (e *Encoder) begin(name string, key []byte, more int) {
	e.out.Rewind(0)
	e.out.Array(2 + more)
	e.out.BulkString(name)
	e.out.Bulk(key)
}

func (e *Encoder) send() {
	if e.err == nil {
		e.err = e.emit(e.out.Buf)
	}
}

// run is a series of commands that share a name and a key, and take as many
// elements each as fit.
type run struct {
	// start is where the elements begin in the output, and arguments counts them.
	start, arguments int
	limit            int
}

// beginRun leaves a gap for the header, which is known only when a command is full.
func (e *Encoder) beginRun(name string, key []byte) {
	e.out.Buf = append(e.out.Buf[:0], make([]byte, framing)...)
	e.out.BulkString(name)
	e.out.Bulk(key)
	e.run = run{start: len(e.out.Buf), limit: len(e.out.Buf) + room(key)}
}

// add adds an element to the run, and reports whether to go on.
func (e *Encoder) add(element []byte) bool {
	e.reserve(len(element) + framing)
	e.out.Buf = appendElement(e.out.Buf, element)
	e.run.arguments++
	return e.err == nil
}

// addPair is add for an element of two arguments.
func (e *Encoder) addPair(first, second []byte) bool {
	e.reserve(len(first) + len(second) + 2*framing)
	e.out.Buf = appendElement(appendElement(e.out.Buf, first), second)
	e.run.arguments += 2
	return e.err == nil
}

// appendElement is Writer.Bulk, made quick for short elements: a large value's
// writers wait while millions of them are spelled.
func appendElement(dst, element []byte) []byte {
	switch n := len(element); {
	case n < 10:
		dst = append(dst, '$', '0'+byte(n), '\r', '\n')
	case n < 100:
		dst = append(dst, '$', '0'+byte(n/10), '0'+byte(n%10), '\r', '\n')
	default:
		dst = append(strconv.AppendInt(append(dst, '$'), int64(n), 10), '\r', '\n')
	}
	return append(append(dst, element...), '\r', '\n')
}

func (e *Encoder) reserve(size int) {
	if len(e.out.Buf)+size > e.run.limit {
		e.flushRun()
	}
}

func (e *Encoder) flushRun() {
	if e.run.arguments > 0 && e.err == nil {
		var space [framing]byte
		header := append(strconv.AppendInt(append(space[:0], '*'), int64(2+e.run.arguments), 10), '\r', '\n')
		command := e.out.Buf[framing-len(header):]
		copy(command, header)
		e.err = e.emit(command)
	}
	e.out.Buf, e.run.arguments = e.out.Buf[:e.run.start], 0
}
