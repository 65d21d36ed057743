package datatype

import (
	"iter"
	"strconv"

	"shoal/internal/wire/resp"
)

// MaxCommand bounds the bytes of a rebuilding command. It is passed only by one
// that holds a single element, or a key of over half as much.
const MaxCommand = 64 << 10

// framing is the most that a command's header, or an argument's, adds.
const framing = 16

// Room returns the bytes that a command on key has for content, beside a few short words.
func Room(key []byte) int { return max(MaxCommand-len(key), MaxCommand/2) - 16*framing }

// Commands writes the commands that rebuild a value, one at a time.
type Commands struct {
	resp.Writer
	// Emit takes each command, which is valid only during the call. Err is its first error.
	Emit func(command []byte) error
	Err  error
	// Scratch is a buffer for any use, which is kept between keys.
	Scratch []byte
	run     run
}

// Elements gives key all the elements, with a run of the named command.
func (c *Commands) Elements(name string, key []byte, all iter.Seq[[]byte]) {
	c.BeginRun(name, key)
	all(c.Add)
	c.FlushRun()
}

// Begin starts a command that has more arguments after its key.
func (c *Commands) Begin(name string, key []byte, more int) {
	c.Rewind(0)
	c.Array(2 + more)
	c.BulkString(name)
	c.Bulk(key)
}

// Send emits the command, unless an earlier one has failed.
func (c *Commands) Send() {
	if c.Err == nil {
		c.Err = c.Emit(c.Buf)
	}
}

// run is a series of commands that share a name and a key, and take as many
// elements each as fit.
type run struct {
	// start is where the elements begin in the output, and arguments counts them.
	start, arguments int
	limit            int
}

// BeginRun leaves a gap for the header, which is known only when a command is full.
func (c *Commands) BeginRun(name string, key []byte) {
	c.Buf = append(c.Buf[:0], make([]byte, framing)...)
	c.BulkString(name)
	c.Bulk(key)
	c.run = run{start: len(c.Buf), limit: len(c.Buf) + Room(key)}
}

// Add adds an element to the run, and reports whether to go on.
func (c *Commands) Add(element []byte) bool {
	c.reserve(len(element) + framing)
	c.Buf = appendElement(c.Buf, element)
	c.run.arguments++
	return c.Err == nil
}

// AddPair is Add for an element of two arguments.
func (c *Commands) AddPair(first, second []byte) bool {
	c.reserve(len(first) + len(second) + 2*framing)
	c.Buf = appendElement(appendElement(c.Buf, first), second)
	c.run.arguments += 2
	return c.Err == nil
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

func (c *Commands) reserve(size int) {
	if len(c.Buf)+size > c.run.limit {
		c.FlushRun()
	}
}

// FlushRun emits the elements that the run holds, if any.
func (c *Commands) FlushRun() {
	if c.run.arguments > 0 && c.Err == nil {
		var space [framing]byte
		header := append(strconv.AppendInt(append(space[:0], '*'), int64(2+c.run.arguments), 10), '\r', '\n')
		command := c.Buf[framing-len(header):]
		copy(command, header)
		c.Err = c.Emit(command)
	}
	c.Buf, c.run.arguments = c.Buf[:c.run.start], 0
}
