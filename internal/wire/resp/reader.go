package resp

import (
	"bufio"
	"bytes"
	"fmt"
)

// ErrorReply is an error that a peer sent, with its code.
type ErrorReply string

func (e ErrorReply) Error() string { return string(e) }

// ReadLine returns the next line without its end, valid until r is read again. It
// skips the bare newlines that a master sends to keep a link alive. The size of r's
// buffer bounds the line.
func ReadLine(r *bufio.Reader) (line []byte, err error) {
	for len(line) == 0 && err == nil {
		line, err = r.ReadSlice('\n')
		line = bytes.TrimRight(line, "\r\n")
	}
	return line, err
}

// ReadStatus reads a reply of one line, such as "+OK" or ":1", and returns what
// follows its mark. An error reply comes back as an ErrorReply.
func ReadStatus(r *bufio.Reader) (string, error) {
	switch line, err := ReadLine(r); {
	case err != nil:
		return "", err
	case line[0] == '+' || line[0] == ':':
		return string(line[1:]), nil
	case line[0] == '-':
		return "", ErrorReply(line[1:])
	default:
		return "", ProtocolError(fmt.Sprintf("expected a status reply, got %.40q", line))
	}
}
