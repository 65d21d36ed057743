package script

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"shoal/internal/script/lua"
	"shoal/internal/wire/resp"
)

// readReply takes a command's reply, which the server wrote and so is well formed.
func (in *interpreter) readReply(unread *resp.Frames) lua.Value {
	s, b := in.state, *unread
	s.Work(2)
	if kind := b[0]; kind != '$' && kind != ':' && kind != '*' || b[1] == '-' {
		return in.readRare(unread)
	}
	n, at := 0, 1
	for ; b[at] != '\r'; at++ {
		n = n*10 + int(b[at]-'0')
	}
	switch *unread = b[at+2:]; b[0] {
	case ':':
		return lua.Int(n)
	case '$':
		*unread = b[at+n+4:]
		return s.String(b[at+2:][:n])
	}
	t := s.NewTable(n, 0)
	for i := range n {
		t.Elements()[i] = in.readReply(unread)
	}
	return t.Value()
}

// readRare is readReply for all but strings, arrays and integers from 0.
func (in *interpreter) readRare(unread *resp.Frames) lua.Value {
	s := in.state
	switch head, n := unread.Step(); head[0] {
	case '+':
		return in.field(in.ok, s.String(head.Text()))
	case '-':
		return in.field(in.err, s.String(head.Text()))
	case ':':
		return lua.Number(float64(head.Int()))
	case '_':
		return lua.Nil
	case '#':
		return lua.Bool(head.Text()[0] == 't')
	case '(':
		return in.field(in.bigNumber, s.String(head.Text()))
	case ',':
		double, _ := lua.ParseNumber(head.Text())
		return in.field(in.double, lua.Number(double))
	case '=':
		verbatim := in.field(in.text, s.String(head.Text()[4:]))
		s.RawSet(s.Table(verbatim), in.format, s.String(head.Text()[:3]))
		return in.field(in.verbatim, verbatim)
	case '%':
		pairs := s.NewTable(0, 0)
		for range n / 2 {
			s.RawSet(pairs, in.readReply(unread), in.readReply(unread))
		}
		return in.field(in.pairs, pairs.Value())
	case '~', '>':
		set := s.NewTable(0, 0)
		for range n {
			s.RawSet(set, in.readReply(unread), lua.True)
		}
		return in.field(in.set, set.Value())
	}
	return lua.False // RESP2's nulls
}

// maxReplyDepth bounds the nesting of a result, which may contain itself.
const maxReplyDepth = 1000

var errReplyDepth = errors.New("ERR reached lua stack limit")

// resultWriter turns what a script returns into a reply.
type resultWriter struct {
	*interpreter
	out *resp.Writer
	// booleans is set once the script has chosen RESP3.
	booleans bool
}

// writeResult builds a table's reply aside, because a small table can spell a huge
// reply, and out is not to be touched while the host is polled.
func (in *interpreter) writeResult(out *resp.Writer, result lua.Value) {
	w := resultWriter{interpreter: in, out: out, booleans: in.reply.RESP3}
	if result.Type() != lua.TypeTable {
		w.scalar(result)
		return
	}
	in.reply = resp.Writer{Buf: in.reply.Buf[:0], RESP3: out.RESP3}
	w.out = &in.reply
	w.value(result, 0)
	out.Buf = append(out.Buf, in.reply.Buf...)
}

func (w *resultWriter) scalar(v lua.Value) {
	switch {
	case v.IsString():
		w.out.Bulk(w.state.Bytes(v))
	case v.IsNumber():
		w.out.Int(lua.Integer(v.Float()))
	case v == lua.True, v == lua.False && w.booleans:
		if w.booleans {
			w.out.Bool(v.Truthy())
		} else {
			w.out.Int(1)
		}
	default:
		w.out.Null()
	}
}

func (w *resultWriter) value(v lua.Value, depth int) {
	before := len(w.out.Buf)
	if t := w.state.Table(v); t == nil {
		w.scalar(v)
		w.state.Work((len(w.out.Buf) - before) / 64)
	} else if depth == maxReplyDepth {
		w.state.Halt(errReplyDepth)
	} else if !t.HasFields() || !w.special(t, depth+1) {
		w.array(t, depth+1)
	}
	if w.state.Work(4); len(w.out.Buf) > w.limit {
		w.state.Halt(lua.ErrMemory)
	}
}

func (w *resultWriter) array(t *lua.Table, depth int) {
	n := 0
	for t.At(n+1) != lua.Nil {
		n++
	}
	w.out.Array(n)
	for i := range n {
		w.value(t.At(i+1), depth)
	}
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

// special writes a table whose field names a type of reply.
func (w *resultWriter) special(t *lua.Table, depth int) bool {
	s := w.state
	if text := t.Field(w.err); text.IsString() {
		w.out.Error(string(bytes.TrimPrefix(s.Bytes(text), []byte("-"))))
	} else if text := t.Field(w.ok); text.IsString() {
		w.out.Status(string(s.Bytes(text)))
	} else if n := t.Field(w.double); n.IsNumber() {
		w.out.Double(n.Float())
	} else if digits := t.Field(w.bigNumber); digits.IsString() {
		w.digits(oneLine.Replace(string(s.Bytes(digits))))
	} else if verbatim := s.Table(t.Field(w.verbatim)); verbatim != nil {
		return w.formatted(verbatim)
	} else if pairs := s.Table(t.Field(w.pairs)); pairs != nil {
		w.out.Map(pairs.Count())
		w.members(pairs, true, depth)
	} else if set := s.Table(t.Field(w.set)); set != nil {
		w.out.Set(set.Count())
		w.members(set, false, depth)
	} else {
		return false
	}
	return true
}

func (w *resultWriter) digits(digits string) {
	if w.out.RESP3 {
		w.out.Buf = fmt.Appendf(w.out.Buf, "(%s\r\n", digits)
	} else {
		w.out.BulkString(digits)
	}
}

func (w *resultWriter) formatted(t *lua.Table) bool {
	format, text := t.Field(w.format), t.Field(w.text)
	if !format.IsString() || !text.IsString() {
		return false
	}
	if b := w.state.Bytes(text); w.out.RESP3 {
		w.out.Buf = fmt.Appendf(w.out.Buf, "=%d\r\n%s:%s\r\n", len(b)+4, (w.state.Describe(format) + "   ")[:3], b)
	} else {
		w.out.Bulk(b)
	}
	return true
}

func (w *resultWriter) members(t *lua.Table, withValues bool, depth int) {
	cursor, key, value := t.Next(0)
	for ; key != lua.Nil; cursor, key, value = t.Next(cursor) {
		if w.value(key, depth); withValues {
			w.value(value, depth)
		}
	}
	w.state.Work(cursor / 2)
}
