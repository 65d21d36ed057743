// Package wire is a raw RESP2 and RESP3 client for tests and benchmarks. Unlike
// a client library it keeps each reply's type exactly as it was sent. It imports
// nothing from Shoal, so that a fault in Shoal's encoder cannot hide in it.
package wire

import (
	"strconv"
	"strings"
)

// Kind is a reply's type: its first byte on the wire.
type Kind byte

// The reply types of RESP2 and RESP3.
const (
	Status    Kind = '+'
	Error     Kind = '-'
	Integer   Kind = ':'
	Bulk      Kind = '$'
	Array     Kind = '*'
	Null      Kind = '_'
	Boolean   Kind = '#'
	Double    Kind = ','
	BigNumber Kind = '('
	BulkError Kind = '!'
	Verbatim  Kind = '='
	Map       Kind = '%'
	Set       Kind = '~'
	Push      Kind = '>'
)

// Reply is one reply, with its elements.
type Reply struct {
	Kind Kind
	// Nil marks RESP3's null and RESP2's null bulk string and null array.
	Nil bool
	// Text is a scalar as it was sent, numbers included. A verbatim string keeps
	// its format prefix.
	Text string
	// Elems holds an aggregate's elements. A map's keys and values alternate.
	Elems []Reply
}

// ServerError is the text of an error reply.
type ServerError string

func (e ServerError) Error() string { return string(e) }

// Err returns a ServerError if the reply is an error, and nil otherwise.
func (r Reply) Err() error {
	if r.Kind == Error || r.Kind == BulkError {
		return ServerError(r.Text)
	}
	return nil
}

// IsAggregate reports whether the reply is an array, map, set or push that is not null.
func (r Reply) IsAggregate() bool {
	return !r.Nil && (r.Kind == Array || r.Kind == Map || r.Kind == Set || r.Kind == Push)
}

// Int returns the reply's text as an integer, and whether it is one.
func (r Reply) Int() (int64, bool) {
	n, err := strconv.ParseInt(r.Text, 10, 64)
	return n, err == nil
}

// Strings returns the text of each element.
func (r Reply) Strings() []string {
	texts := make([]string, len(r.Elems))
	for i, elem := range r.Elems {
		texts[i] = elem.Text
	}
	return texts
}

// Field returns the value stored under name in a map, or in an array of
// alternating names and values. It returns the zero Reply if there is none.
func (r Reply) Field(name string) Reply {
	for i := 0; i+1 < len(r.Elems); i += 2 {
		if r.Elems[i].Text == name {
			return r.Elems[i+1]
		}
	}
	return Reply{}
}

// Info returns the "name:value" lines of an INFO or CLUSTER INFO reply.
func (r Reply) Info() map[string]string {
	text := r.Text
	if r.Kind == Verbatim {
		text = strings.TrimPrefix(text, "txt:")
	}
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

// String renders the reply on one line, as in `*[+OK :1 "text" $nil]`. Two
// replies render alike only if they were the same bytes.
func (r Reply) String() string {
	var out strings.Builder
	r.render(&out)
	return out.String()
}

func (r Reply) render(out *strings.Builder) {
	if r.Kind != Bulk || r.Nil {
		out.WriteByte(byte(r.Kind))
	}
	switch {
	case r.Nil:
		out.WriteString("nil")
	case r.IsAggregate():
		out.WriteByte('[')
		for i, elem := range r.Elems {
			if i > 0 {
				out.WriteByte(' ')
			}
			elem.render(out)
		}
		out.WriteByte(']')
	case r.Kind == Bulk || r.Kind == BulkError || r.Kind == Verbatim:
		out.WriteString(strconv.Quote(r.Text))
	default:
		out.WriteString(r.Text)
	}
}
