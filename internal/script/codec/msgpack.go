package codec

import (
	"math"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	lua "github.com/yuin/gopher-lua"

	"shoal/internal/script/vm"
)

// packDepth is the nesting at which cmsgpack writes nil for a table.
const packDepth = 16

var msgpackLibrary = vm.Library{
	"pack":       pack,
	"unpack":     func(l *lua.LState) int { return unpackFrom(l, 0, 0) },
	"unpack_one": func(l *lua.LState) int { return unpackFrom(l, 1, vm.OptionalInt(l, 2, 0)) },
	"unpack_limit": func(l *lua.LState) int {
		return unpackFrom(l, vm.IntArg(l, 2), vm.OptionalInt(l, 3, 0))
	},
}

// packer drops its encoder's errors: they are the buffer's, which has none.
type packer struct {
	*msgpack.Encoder
	state *vm.State
}

func pack(l *lua.LState) int {
	if l.GetTop() == 0 {
		vm.BadArgument(l, 0, "MessagePack pack needs input.")
	}
	out := vm.NewBuffer(l)
	p := packer{msgpack.NewEncoder(&out), vm.Of(l)}
	for i := range l.GetTop() {
		p.value(l.Get(i+1), 0)
	}
	return vm.ReturnString(l, out.String())
}

func (p packer) value(value lua.LValue, depth int) {
	switch v := value.(type) {
	case lua.LString:
		_ = p.EncodeString(string(v))
	case lua.LBool:
		_ = p.EncodeBool(bool(v))
	case lua.LNumber:
		p.number(float64(v))
	case *lua.LTable:
		p.table(p.state.Contents(v), depth)
	default:
		_ = p.EncodeNil()
	}
}

func (p packer) number(n float64) {
	switch {
	case float64(vm.Integer(n)) == n:
		_ = p.EncodeInt(int64(n))
	case float64(float32(n)) == n:
		_ = p.EncodeFloat32(float32(n))
	default:
		_ = p.EncodeFloat64(n)
	}
}

func (p packer) table(t *lua.LTable, depth int) {
	if depth == packDepth {
		_ = p.EncodeNil()
		return
	}
	entries, largest := shape(t)
	if entries == largest {
		_ = p.EncodeArrayLen(entries)
		for i := range entries {
			p.value(vm.At(t, i+1), depth+1)
		}
		return
	}
	_ = p.EncodeMapLen(entries)
	for key, value := t.Next(lua.LNil); key != lua.LNil; key, value = t.Next(key) {
		p.value(key, depth+1)
		p.value(value, depth+1)
	}
}

type unpacker struct {
	*msgpack.Decoder
	l      *lua.LState
	source string
	unread *strings.Reader
	tally  tally
}

// unpackFrom returns the next offset and up to limit values. With neither a limit
// nor an offset, it returns all values and no offset.
func unpackFrom(l *lua.LState, limit, offset int) int {
	source, all := vm.StringArg(l, 1), limit == 0 && offset == 0
	if offset < 0 || limit < 0 {
		vm.Fail(l, "Invalid request to unpack with offset of %d and limit of %d.", offset, len(source))
	}
	if offset > len(source) {
		vm.Fail(l, "Start offset %d greater than input length %d.", offset, len(source))
	}
	if all {
		limit = math.MaxInt
	}
	u := unpacker{Decoder: msgpack.GetDecoder(), l: l, source: source, unread: strings.NewReader(source[offset:]), tally: tally{state: vm.Of(l)}}
	defer msgpack.PutDecoder(u.Decoder)
	u.Reset(u.unread)
	count := 0
	for ; count < limit && u.unread.Len() > 0; count++ {
		if count == vm.MaxResults {
			vm.Fail(l, "stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
		}
		l.Push(u.value(1))
	}
	if all {
		return count
	}
	next := -1
	if u.unread.Len() > 0 {
		next = len(source) - u.unread.Len()
	}
	l.Insert(lua.LNumber(next), l.GetTop()-count+1)
	return count + 1
}

// need ends the call if the input has.
func (u *unpacker) need(enough bool) {
	if !enough {
		vm.Fail(u.l, "Missing bytes in input.")
	}
}

// length checks an announced length, each of whose items takes at least a byte.
func (u *unpacker) length(n int, err error) int {
	u.need(err == nil && n <= u.unread.Len())
	return n
}

func (u *unpacker) value(depth int) lua.LValue {
	if u.tally.add(valueSize); depth > maxDepth+1 {
		vm.Fail(u.l, "stack overflow (MessagePack nested deeper than %d)", maxDepth)
	}
	code, err := u.PeekCode()
	u.need(err == nil)
	switch {
	case code == msgpcode.Nil:
		_ = u.DecodeNil() // its one byte is there
		return lua.LNil
	case code == msgpcode.True || code == msgpcode.False:
		yes, _ := u.DecodeBool() // likewise
		return lua.LBool(yes)
	case code == msgpcode.Uint64:
		n, err := u.DecodeUint64()
		u.need(err == nil)
		return lua.LNumber(n)
	case msgpcode.IsFixedNum(code) || msgpcode.Float <= code && code <= msgpcode.Int64:
		n, err := u.DecodeFloat64()
		u.need(err == nil)
		return vm.Number(n)
	case msgpcode.IsString(code):
		size := u.length(u.DecodeBytesLen())
		u.tally.add(size)
		rest := u.source[len(u.source)-u.unread.Len():]
		u.unread.Reset(rest[size:])
		return lua.LString(strings.Clone(rest[:size]))
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		n := u.length(u.DecodeArrayLen())
		elements := u.tally.table(min(n, 64), 0)
		for i := range n {
			elements.RawSetInt(i+1, u.value(depth+1))
		}
		return elements
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		n := u.length(u.DecodeMapLen())
		fields := u.tally.table(0, min(n, 64))
		for range n {
			key := u.value(depth + 1)
			if index, ok := key.(lua.LNumber); ok {
				u.tally.add(vm.GapSize(fields, index))
			}
			u.l.RawSet(fields, key, u.value(depth+1))
		}
		return fields
	}
	vm.Fail(u.l, "Bad data format in input.")
	return nil
}
