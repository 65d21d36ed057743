package codec

import (
	"math"

	"shoal/internal/script/lua"
)

// packDepth is the nesting at which cmsgpack writes nil for a table.
const packDepth = 16

// MessagePack's first bytes. The wider forms of a type follow its narrowest, and a
// fixed form has its size in its low bits.
const (
	fixedMap    = 0x80
	fixedArray  = 0x90
	fixedString = 0xa0
	nilCode     = 0xc0
	falseCode   = 0xc2
	trueCode    = 0xc3
	float32Code = 0xca
	float64Code = 0xcb
	uint8Code   = 0xcc
	int8Code    = 0xd0
	string8Code = 0xd9
	array16Code = 0xdc
	map16Code   = 0xde
	negative    = 0xe0
)

var msgpackLibrary = lua.Library{
	"pack":         pack,
	"unpack":       func(s *lua.State) int { return unpackFrom(s, 0, 0) },
	"unpack_one":   func(s *lua.State) int { return unpackFrom(s, 1, s.OptionalInt(2, 0)) },
	"unpack_limit": func(s *lua.State) int { return unpackFrom(s, s.IntArg(2), s.OptionalInt(3, 0)) },
}

type packer struct {
	state *lua.State
	out   *lua.Buffer
}

func pack(s *lua.State) int {
	if s.Top() == 0 {
		s.BadArgument(0, "MessagePack pack needs input.")
	}
	p := packer{s, s.NewBuffer()}
	for i := range s.Top() {
		p.value(s.Arg(i+1), 0)
	}
	return s.Return(p.out.Value())
}

// put writes a first byte, and then so many of a number.
func (p packer) put(code byte, n uint64, size int) {
	p.out.Grow(1 + size)
	b := p.out.Bytes
	b = append(b, code)
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		b = append(b, byte(n>>shift))
	}
	p.out.Bytes = b
}

// narrowest writes n in the first form that has room for so many bits. That of code has size bytes.
func (p packer) narrowest(code byte, size int, n, magnitude uint64) {
	for size < 8 && magnitude>>(8*size) != 0 {
		code, size = code+1, 2*size
	}
	p.put(code, n, size)
}

func (p packer) header(n int, fixed byte, fixedLimit int, code byte, size int) {
	if n < fixedLimit {
		p.out.AddByte(fixed | byte(n))
	} else {
		p.narrowest(code, size, uint64(n), uint64(n))
	}
}

func (p packer) value(v lua.Value, depth int) {
	switch p.state.Work(4); {
	case v.IsString():
		b := p.state.Bytes(v)
		p.header(len(b), fixedString, 32, string8Code, 1)
		p.out.Add(b)
	case v.IsNumber():
		p.number(v.Float())
	case v == lua.True:
		p.out.AddByte(trueCode)
	case v == lua.False:
		p.out.AddByte(falseCode)
	case v.Type() == lua.TypeTable && depth < packDepth:
		p.table(p.state.Table(v), depth+1)
	default:
		p.out.AddByte(nilCode)
	}
}

func (p packer) number(n float64) {
	switch whole := lua.Integer(n); {
	case float64(whole) != n && float64(float32(n)) == n:
		p.put(float32Code, uint64(math.Float32bits(float32(n))), 4)
	case float64(whole) != n:
		p.put(float64Code, math.Float64bits(n), 8)
	case -32 <= whole && whole < 128:
		p.out.AddByte(byte(whole))
	case whole > 0:
		p.narrowest(uint8Code, 1, uint64(whole), uint64(whole))
	default:
		p.narrowest(int8Code, 1, uint64(whole), uint64(^whole)<<1)
	}
}

func (p packer) table(t *lua.Table, depth int) {
	if entries, largest := arrayShape(p.state, t); entries == largest {
		p.header(entries, fixedArray, 16, array16Code, 2)
		for i := range entries {
			p.value(t.At(i+1), depth)
		}
		return
	}
	p.header(t.Count(), fixedMap, 16, map16Code, 2)
	for cursor, key, value := t.Next(0); key != lua.Nil; cursor, key, value = t.Next(cursor) {
		p.value(key, depth)
		p.value(value, depth)
	}
}

type unpacker struct {
	state  *lua.State
	unread []byte
}

// unpackFrom returns the next offset and up to limit values. With neither a limit
// nor an offset, it returns all values and no offset.
func unpackFrom(s *lua.State, limit, offset int) int {
	source, all := s.StringArg(1), limit == 0 && offset == 0
	if offset < 0 || limit < 0 {
		s.Fail("Invalid request to unpack with offset of %d and limit of %d.", offset, len(source))
	}
	if offset > len(source) {
		s.Fail("Start offset %d greater than input length %d.", offset, len(source))
	}
	if all {
		limit = math.MaxInt
	}
	s.SetTop(1)
	s.Push(lua.Int(-1))
	u, count := unpacker{s, source[offset:]}, 0
	for ; count < limit && len(u.unread) > 0; count++ {
		if count == lua.MaxResults {
			s.Fail("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
		}
		s.Push(u.value(1, false))
	}
	if all {
		return count
	}
	if len(u.unread) > 0 {
		s.SetArg(2, lua.Int(len(source)-len(u.unread)))
	}
	return count + 1
}

func (u *unpacker) take(size uint64) []byte {
	if size > uint64(len(u.unread)) {
		u.state.Fail("Missing bytes in input.")
	}
	taken := u.unread[:size]
	u.unread = u.unread[size:]
	return taken
}

// unsigned reads a number of 2^width bytes.
func (u *unpacker) unsigned(width byte) (n uint64) {
	for _, c := range u.take(1 << width) {
		n = n<<8 | uint64(c)
	}
	return n
}

func (u *unpacker) value(depth int, key bool) lua.Value {
	if u.state.Work(4); depth > maxDepth+1 {
		u.state.Fail("stack overflow (MessagePack nested deeper than %d)", maxDepth)
	}
	switch code := u.take(1)[0]; {
	case code < fixedMap || code >= negative:
		return lua.Int(int(int8(code)))
	case code < fixedArray:
		return u.fields(uint64(code-fixedMap), depth+1)
	case code < fixedString:
		return u.elements(uint64(code-fixedArray), depth+1)
	case code < nilCode:
		return u.text(uint64(code-fixedString), key)
	case code == nilCode:
		return lua.Nil
	case code == falseCode || code == trueCode:
		return lua.Bool(code == trueCode)
	case code == float32Code:
		return lua.Number(float64(math.Float32frombits(uint32(u.unsigned(2)))))
	case code == float64Code:
		return lua.Number(math.Float64frombits(u.unsigned(3)))
	case code-uint8Code < 4:
		return lua.Number(float64(u.unsigned(code - uint8Code)))
	case code-int8Code < 4:
		unused := 64 - 8<<(code-int8Code)
		return lua.Number(float64(int64(u.unsigned(code-int8Code)<<unused) >> unused))
	case code >= map16Code:
		return u.fields(u.unsigned(code-map16Code+1), depth+1)
	case code >= array16Code:
		return u.elements(u.unsigned(code-array16Code+1), depth+1)
	case code >= string8Code:
		return u.text(u.unsigned(code-string8Code), key)
	}
	u.state.Fail("Bad data format in input.")
	return lua.Nil
}

func (u *unpacker) text(size uint64, key bool) lua.Value {
	if key {
		return u.state.Name(u.take(size))
	}
	return u.state.String(u.take(size))
}

// elements lets its table grow as cmsgpack's does, which decides its length if it has nils.
func (u *unpacker) elements(n uint64, depth int) lua.Value {
	t := u.state.NewTable(0, 0)
	for i := range int(n) {
		u.state.RawSet(t, lua.Int(i+1), u.value(depth, false))
	}
	return t.Value()
}

func (u *unpacker) fields(n uint64, depth int) lua.Value {
	t := u.state.NewTable(0, 0)
	for range n {
		u.state.RawSet(t, u.value(depth, true), u.value(depth, false))
	}
	return t.Value()
}
