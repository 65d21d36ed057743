package wire

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// maxLength bounds a string's bytes and an aggregate's elements.
const maxLength = 1 << 30

// ReadReply reads one whole reply. It refuses anything that is not strict RESP.
func ReadReply(in *bufio.Reader) (Reply, error) {
	line, err := in.ReadString('\n')
	if err != nil {
		return Reply{}, err
	}
	header, ok := strings.CutSuffix(line, "\r\n")
	if !ok || header == "" {
		return Reply{}, fmt.Errorf("malformed reply line %q", line)
	}
	kind, text := Kind(header[0]), header[1:]
	switch kind {
	case Status, Error, Integer, Boolean, Double, BigNumber:
		return Reply{Kind: kind, Text: text}, nil
	case Null:
		return Reply{Kind: kind, Nil: true, Text: text}, nil
	case Bulk, BulkError, Verbatim, Array, Map, Set, Push:
		if text == "-1" && (kind == Bulk || kind == Array) {
			return Reply{Kind: kind, Nil: true}, nil
		}
		length, err := strconv.Atoi(text)
		if err != nil || length < 0 || length > maxLength {
			return Reply{}, fmt.Errorf("bad length in reply line %q", line)
		}
		if reply := (Reply{Kind: kind}); reply.IsAggregate() {
			return readElems(in, kind, length)
		}
		return readString(in, kind, length)
	default:
		return Reply{}, fmt.Errorf("unknown type in reply line %q", line)
	}
}

func readString(in *bufio.Reader, kind Kind, length int) (Reply, error) {
	body := make([]byte, length+2)
	if _, err := io.ReadFull(in, body); err != nil {
		return Reply{}, err
	}
	if end := body[length:]; string(end) != "\r\n" {
		return Reply{}, fmt.Errorf("a string of %d bytes ends in %q, not CRLF", length, end)
	}
	return Reply{Kind: kind, Text: string(body[:length])}, nil
}

func readElems(in *bufio.Reader, kind Kind, length int) (Reply, error) {
	if kind == Map {
		length *= 2
	}
	reply := Reply{Kind: kind}
	for range length {
		elem, err := ReadReply(in)
		if err != nil {
			return Reply{}, err
		}
		reply.Elems = append(reply.Elems, elem)
	}
	return reply, nil
}
