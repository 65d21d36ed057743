package script

import (
	"fmt"
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"shoal/internal/script/vm"
	"shoal/internal/wire/resp"
)

// readReply takes a command's reply, which the server wrote and so is well formed.
func readReply(unread *resp.Frames) lua.LValue {
	head, n := unread.Step()
	switch head[0] {
	case '+':
		return vm.Field("ok", lua.LString(head.Text()))
	case '-':
		return errorTable(string(head.Text()))
	case ':':
		return vm.Number(float64(head.Int()))
	case '_':
		return lua.LNil
	case '#':
		return lua.LBool(head.Text()[0] == 't')
	case '(':
		return vm.Field("big_number", lua.LString(head.Text()))
	case ',':
		double, _ := vm.ParseNumber(string(head.Text()))
		return vm.Field("double", lua.LNumber(double))
	case '=':
		text := lua.LString(head.Text())
		verbatim := vm.Field("string", text[4:])
		verbatim.RawSetString("format", text[:3])
		return vm.Field("verbatim_string", verbatim)
	case '%':
		pairs := vm.NewTable(0, n/2)
		for range n / 2 {
			pairs.RawSet(readReply(unread), readReply(unread))
		}
		return vm.Field("map", pairs)
	case '~', '>':
		set := vm.NewTable(0, n)
		for range n {
			set.RawSet(readReply(unread), lua.LTrue)
		}
		return vm.Field("set", set)
	}
	switch {
	case head.Null():
		return lua.LFalse
	case head.Is('$'):
		return lua.LString(head.Text())
	}
	elements := vm.NewTable(n, 0)
	for i := range n {
		elements.RawSetInt(i+1, readReply(unread))
	}
	return elements
}

// maxReplyDepth bounds the nesting of a result, which may contain itself.
const maxReplyDepth = 1000

// resultWriter turns what a script returns into a reply.
type resultWriter struct {
	out *resp.Writer
	// booleans is set once the script has chosen RESP3.
	booleans bool
	poll     func() error
	limit    int // of bytes
	count    int // of values so far
	fault    string
}

// writeResult builds a table's reply aside, because a small table can spell a huge
// reply, and out is not to be touched while the host is polled.
func (in *interpreter) writeResult(out *resp.Writer, result lua.LValue) {
	w := resultWriter{out: out, booleans: in.reply.RESP3, poll: in.Poll, limit: math.MaxInt}
	if result.Type() != lua.LTTable {
		w.value(result, 0)
		return
	}
	in.reply = resp.Writer{Buf: in.reply.Buf[:0], RESP3: out.RESP3}
	w.out, w.limit = &in.reply, in.MaxMemory
	if w.value(result, 0); w.fault != "" {
		out.Error(w.fault)
	} else {
		out.Buf = append(out.Buf, in.reply.Buf...)
	}
}

func (w *resultWriter) value(value lua.LValue, depth int) {
	switch v := value.(type) {
	case lua.LString:
		w.out.BulkString(string(v))
	case lua.LNumber:
		w.out.Int(vm.Integer(float64(v)))
	case lua.LBool:
		w.boolean(bool(v))
	case *lua.LTable:
		if depth == maxReplyDepth {
			w.fault = "ERR reached lua stack limit"
		} else if !w.special(v, depth+1) {
			w.array(v, depth+1)
		}
	default:
		w.out.Null()
	}
	if len(w.out.Buf) > w.limit {
		w.fault = memoryError(w.limit)
	}
	if w.count++; w.count%vm.PollSteps == 0 {
		if err := w.poll(); err != nil {
			w.fault = err.Error()
		}
	}
}

func (w *resultWriter) boolean(yes bool) {
	switch {
	case w.booleans && w.out.RESP3 && yes:
		w.out.Buf = append(w.out.Buf, "#t\r\n"...)
	case w.booleans && w.out.RESP3:
		w.out.Buf = append(w.out.Buf, "#f\r\n"...)
	case w.booleans || yes:
		w.out.Flag(yes)
	default:
		w.out.Null()
	}
}

func (w *resultWriter) array(t *lua.LTable, depth int) {
	n := 0
	for vm.At(t, n+1) != lua.LNil {
		n++
	}
	w.out.Array(n)
	for i := 1; i <= n && w.fault == ""; i++ {
		w.value(vm.At(t, i), depth)
	}
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

// special writes a table whose field names a type of reply.
func (w *resultWriter) special(t *lua.LTable, depth int) bool {
	if text, ok := t.RawGetString("err").(lua.LString); ok {
		w.out.Error(strings.TrimPrefix(string(text), "-"))
	} else if text, ok := t.RawGetString("ok").(lua.LString); ok {
		w.out.Status(string(text))
	} else if n, ok := t.RawGetString("double").(lua.LNumber); ok {
		w.out.Double(float64(n))
	} else if digits, ok := t.RawGetString("big_number").(lua.LString); ok {
		w.bigNumber(oneLine.Replace(string(digits)))
	} else if verbatim, ok := t.RawGetString("verbatim_string").(*lua.LTable); ok {
		return w.verbatim(verbatim)
	} else if pairs, ok := t.RawGetString("map").(*lua.LTable); ok {
		w.members(pairs, w.out.Map, true, depth)
	} else if set, ok := t.RawGetString("set").(*lua.LTable); ok {
		w.members(set, w.out.Set, false, depth)
	} else {
		return false
	}
	return true
}

func (w *resultWriter) bigNumber(digits string) {
	if w.out.RESP3 {
		w.out.Buf = fmt.Appendf(w.out.Buf, "(%s\r\n", digits)
	} else {
		w.out.BulkString(digits)
	}
}

func (w *resultWriter) verbatim(t *lua.LTable) bool {
	format, hasFormat := t.RawGetString("format").(lua.LString)
	text, hasText := t.RawGetString("string").(lua.LString)
	switch {
	case !hasFormat || !hasText:
		return false
	case w.out.RESP3:
		w.out.Buf = fmt.Appendf(w.out.Buf, "=%d\r\n%s:%s\r\n", len(text)+4, string(format + "   ")[:3], string(text))
	default:
		w.out.BulkString(string(text))
	}
	return true
}

func (w *resultWriter) members(t *lua.LTable, announce func(int), withValues bool, depth int) {
	n := 0
	t.ForEach(func(_, _ lua.LValue) { n++ })
	announce(n)
	for key, value := t.Next(lua.LNil); key != lua.LNil && w.fault == ""; key, value = t.Next(key) {
		if w.value(key, depth); withValues {
			w.value(value, depth)
		}
	}
}
