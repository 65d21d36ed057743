package codec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"shoal/internal/script/lua"
)

var structLibrary = lua.Library{"pack": packStruct, "unpack": unpackStruct, "size": structSize}

const maxIntegerSize = 32

// layout reads a format, with the sizes of a 64-bit, little-endian machine.
type layout struct {
	state     *lua.State
	format    []byte
	bigEndian bool
	alignment int
	// lenient takes an unknown letter or digit for a field without a size, as struct.size does.
	lenient bool

	// The present field.
	kind byte
	size int
}

func newLayout(s *lua.State) layout { return layout{state: s, format: s.StringArg(1), alignment: 1} }

var fixedSizes = map[byte]int{'b': 1, 'B': 1, 'h': 2, 'H': 2, 'l': 8, 'L': 8, 'T': 8, 'f': 4, 'd': 8, 'x': 1, 's': 0}

// next moves to the next field, if there is one.
func (y *layout) next() bool {
	for len(y.format) > 0 {
		y.state.Work(1)
		y.kind, y.format = y.format[0], y.format[1:]
		switch y.kind {
		case ' ':
		case '<', '>':
			y.bigEndian = y.kind == '>'
		case '!':
			if y.alignment = y.number(8); y.alignment == 0 || y.alignment&(y.alignment-1) != 0 {
				y.state.Fail("alignment %d is not a power of 2", y.alignment)
			}
		case 'c':
			y.size = y.number(1)
			return true
		case 'i', 'I':
			if y.size = y.number(4); y.size > maxIntegerSize {
				y.state.Fail("integral size %d is larger than limit of %d", y.size, maxIntegerSize)
			}
			return true
		default:
			var known bool
			if y.size, known = fixedSizes[y.kind]; !known && !(y.lenient && isAlphanumeric(y.kind)) {
				y.state.BadArgument(1, "invalid format option '"+string(rune(y.kind))+"'")
			}
			return true
		}
	}
	return false
}

func isAlphanumeric(c byte) bool { return c-'0' <= 9 || c|0x20-'a' < 26 }

func (y *layout) number(otherwise int) int {
	rest := bytes.TrimLeft(y.format, "0123456789")
	if len(rest) == len(y.format) {
		return otherwise
	}
	n, _ := lua.ParseNumber(y.format[:len(y.format)-len(rest)])
	if y.format = rest; n > math.MaxInt32 {
		y.state.Fail("integral size overflow")
	}
	return int(n)
}

// padding returns the bytes that align the field, if it would start at offset.
func (y *layout) padding(offset int) int {
	if y.size == 0 || y.kind == 'c' {
		return 0
	}
	unit := min(y.size, y.alignment)
	return (unit - offset&(unit-1)) & (unit - 1)
}

func structSize(s *lua.State) int {
	y, size := newLayout(s), 0
	for y.lenient = true; y.next(); size += y.padding(size) + y.size {
		if y.kind == 's' {
			s.BadArgument(1, "option 's' has no fixed size")
		} else if y.kind == 'c' && y.size == 0 {
			s.BadArgument(1, "option 'c0' has no fixed size")
		}
	}
	return s.Return(lua.Int(size))
}

func packStruct(s *lua.State) int {
	out, arg := s.NewBuffer(), 2
	for y := newLayout(s); y.next(); {
		for range y.padding(len(out.Bytes)) {
			out.AddByte(0)
		}
		switch y.kind {
		case 'x':
			out.AddByte(0)
			continue
		case 's':
			out.Add(s.StringArg(arg))
			out.AddByte(0)
		case 'c':
			text := s.StringArg(arg)
			if len(text) < y.size {
				s.BadArgument(arg+1, "string too short")
			}
			out.Add(text[:cmp.Or(y.size, len(text))])
		default:
			y.encode(out, s.NumberArg(arg))
		}
		arg++
	}
	return s.Return(out.Value())
}

func (y *layout) encode(out *lua.Buffer, n float64) {
	bits := lua.Unsigned(n)
	switch y.kind {
	case 'f':
		bits = uint64(math.Float32bits(float32(n)))
	case 'd':
		bits = math.Float64bits(n)
	}
	var field [maxIntegerSize]byte
	binary.LittleEndian.PutUint64(field[:], bits)
	if y.bigEndian {
		slices.Reverse(field[:y.size])
	}
	out.Add(field[:y.size])
}

func (y *layout) decode(b []byte) float64 {
	var field [maxIntegerSize]byte
	if copy(field[:], b); y.bigEndian {
		slices.Reverse(field[:y.size])
	}
	switch bits := binary.LittleEndian.Uint64(field[:]); {
	case y.kind == 'f':
		return float64(math.Float32frombits(uint32(bits)))
	case y.kind == 'd':
		return math.Float64frombits(bits)
	case y.kind < 'a':
		return float64(bits)
	default:
		unused := 64 - 8*min(y.size, 8)
		return float64(int64(bits<<unused) >> unused)
	}
}

func unpackStruct(s *lua.State) int {
	y, data, at := newLayout(s), s.StringArg(2), s.OptionalInt(3, 1)-1
	if at < 0 {
		s.BadArgument(3, "offset must be 1 or greater")
	}
	s.SetTop(2)
	for ; y.next(); at += y.size {
		if s.Top() > lua.MaxResults {
			s.Fail("stack overflow (too many results)")
		}
		if y.kind == 'c' && y.size == 0 {
			size, ok := s.ToNumber(s.Arg(s.Top()))
			if !ok || s.Top() == 2 {
				s.Fail("format 'c0' needs a previous size")
			}
			y.size = int(lua.Integer(size))
			s.SetTop(s.Top() - 1)
		}
		if at += y.padding(at); y.size < 0 || y.size > len(data)-at {
			s.BadArgument(2, "data string too short")
		}
		switch y.kind {
		case 'x':
		case 'c':
			s.Push(s.String(data[at : at+y.size]))
		case 's':
			text, _, ended := bytes.Cut(data[at:], []byte{0})
			if !ended {
				s.Fail("unfinished string in data")
			}
			s.Push(s.String(text))
			y.size = len(text) + 1
		default:
			s.Push(lua.Number(y.decode(data[at : at+y.size])))
		}
	}
	s.Push(lua.Int(at + 1))
	return s.Top() - 2
}
