// Package resp reads and writes requests and replies, in RESP2 and RESP3. It
// sees only bytes, and imports nothing from the rest of Shoal but words.
package resp

import (
	"bytes"
	"fmt"
	"math"

	"shoal/internal/base/words"
)

const (
	// MaxLine bounds an inline request and the line that announces a length.
	MaxLine = 64 << 10
	// MaxArguments bounds the arguments of one request.
	MaxArguments = math.MaxInt32

	unauthenticatedArguments = 10
	unauthenticatedBulk      = 16 << 10
)

// ProtocolError is a request that cannot be read. Nothing after it can be either.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// Parser splits a stream into requests. It allocates nothing for a length that
// is merely announced, and looks at no byte more than twice, however a request
// is cut into reads.
type Parser struct {
	// MaxBulk bounds one argument.
	MaxBulk int
	// Unauthenticated allows only requests that are large enough to log in with.
	Unauthenticated bool

	// Of a request that has arrived in part: how many bytes are known to be
	// sound, and how many arguments come after them.
	checked, left int
}

// Parse reads the request at the start of buf, appends its arguments to args
// and returns its length. The arguments point into buf. A blank request has none.
//
// A length of 0 means that the request is not whole yet. The next call must then
// get the same bytes, with more after them.
func (p *Parser) Parse(buf []byte, args [][]byte) (_ [][]byte, length int, err error) {
	if len(buf) == 0 {
		return args, 0, nil
	}
	if buf[0] != '*' {
		return p.inline(buf, args)
	}
	if p.left > 0 {
		if whole, err := p.resume(buf); !whole {
			return args, 0, err
		}
	}
	count, at, err := readLength(buf, 0, &arrayHeader)
	if at == 0 {
		return args, 0, err
	}
	if count > MaxArguments {
		return args, 0, arrayHeader.invalid
	}
	if p.Unauthenticated && count > unauthenticatedArguments {
		return args, 0, errUnauthenticatedArguments
	}
	before := len(args)
	for ; count > 0; count-- {
		// Nearly every argument is whole and sound, and has under 100 bytes.
		if size, header := shortLength(buf[at:], '$'); header > 0 && size <= p.MaxBulk {
			if end := at + header + size; end+1 < len(buf) && buf[end] == '\r' && buf[end+1] == '\n' {
				args, at = append(args, buf[at+header:end:end]), end+2
				continue
			}
		}
		start, end, err := p.bulk(buf, at)
		if end == 0 {
			p.checked, p.left = at, count
			return args[:before], 0, err
		}
		args = append(args, buf[start:end:end])
		at = end + 2
	}
	return args, at, nil
}

// Lacking returns how many bytes are known to be missing from the request that
// Parse has just found not to be whole.
func (p *Parser) Lacking(buf []byte) int {
	if p.left == 0 || p.checked == len(buf) {
		return 0
	}
	size, start, _ := readLength(buf, p.checked, &bulkHeader)
	if start == 0 {
		return 0
	}
	return start + size + len("\r\n") - len(buf)
}

// Restarted returns a parser that has seen no part of a request.
func (p *Parser) Restarted() Parser {
	return Parser{MaxBulk: p.MaxBulk, Unauthenticated: p.Unauthenticated}
}

// resume checks the arguments that have arrived since the last call.
func (p *Parser) resume(buf []byte) (whole bool, err error) {
	for ; p.left > 0; p.left-- {
		_, end, err := p.bulk(buf, p.checked)
		if end == 0 {
			return false, err
		}
		p.checked = end + 2
	}
	p.checked = 0
	return true, nil
}

// bulk finds the argument announced at buf[at]. end is 0 if it is not whole.
func (p *Parser) bulk(buf []byte, at int) (start, end int, err error) {
	if at == len(buf) {
		return 0, 0, nil
	}
	size, start, err := readLength(buf, at, &bulkHeader)
	if start == 0 {
		return 0, 0, err
	}
	if size < 0 || size > p.MaxBulk {
		return 0, 0, bulkHeader.invalid
	}
	if size > unauthenticatedBulk && p.Unauthenticated {
		return 0, 0, errUnauthenticatedBulk
	}
	end = start + size
	if end+2 > len(buf) {
		return 0, 0, nil
	}
	if buf[end] != '\r' || buf[end+1] != '\n' {
		return 0, 0, errLineEnd
	}
	return start, end, nil
}

const (
	errLineEnd                  ProtocolError = "invalid CRLF in request"
	errUnauthenticatedArguments ProtocolError = "unauthenticated multibulk length"
	errUnauthenticatedBulk      ProtocolError = "unauthenticated bulk length"
)

type header struct {
	mark             byte
	invalid, tooLong ProtocolError
}

var (
	arrayHeader = header{'*', "invalid multibulk length", "too big mbulk count string"}
	bulkHeader  = header{'$', "invalid bulk length", "too big bulk count string"}
)

// shortLength reads a line such as "$12\r\n" if that has one digit or two, and otherwise returns 0, 0.
// It is small enough to be inlined.
func shortLength(b []byte, mark byte) (n, length int) {
	if len(b) > 4 && b[0] == mark && b[1]-'1' < 9 {
		if n = int(b[1] - '0'); string(b[2:4]) == "\r\n" {
			return n, 4
		} else if b[2]-'0' <= 9 && string(b[3:5]) == "\r\n" {
			return n*10 + int(b[2]-'0'), 5
		}
	}
	return 0, 0
}

// readLength reads a line such as "$12\r\n" at buf[at]. next is 0 if it is not whole.
func readLength(buf []byte, at int, h *header) (n, next int, err error) {
	if n, length := shortLength(buf[at:], h.mark); length > 0 {
		return n, at + length, nil
	}
	line := buf[at:min(len(buf), at+MaxLine+1)]
	end := bytes.IndexByte(line, '\r')
	switch {
	case end < 0 && len(line) > MaxLine:
		return 0, 0, h.tooLong
	case end < 0 || at+end+1 == len(buf):
		return 0, 0, nil
	case line[0] != h.mark:
		return 0, 0, ProtocolError(fmt.Sprintf("expected '%c', got '%s'", h.mark, line[:1]))
	case buf[at+end+1] != '\n':
		return 0, 0, errLineEnd
	}
	length, ok := ParseInt(line[1:end])
	if !ok {
		return 0, 0, h.invalid
	}
	return int(length), at + end + 2, nil
}

func (p *Parser) inline(buf []byte, args [][]byte) ([][]byte, int, error) {
	window := buf[:min(len(buf), MaxLine+1)]
	end := bytes.IndexByte(window[p.checked:], '\n')
	if end < 0 {
		if p.checked = len(window); p.checked > MaxLine {
			return args, 0, ProtocolError("too big inline request")
		}
		return args, 0, nil
	}
	end += p.checked
	p.checked = 0
	fields, err := words.Split(string(buf[:end]))
	if err != nil {
		return args, 0, ProtocolError("unbalanced quotes in request")
	}
	for _, field := range fields {
		args = append(args, []byte(field))
	}
	return args, end + 1, nil
}
