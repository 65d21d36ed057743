package codec

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"shoal/internal/script/vm"
)

var structLibrary = vm.Library{"pack": packStruct, "unpack": unpackStruct, "size": structSize}

const maxIntegerSize = 32

// layout reads a format, with the sizes of a 64-bit, little-endian machine.
type layout struct {
	l         *lua.LState
	format    string
	bigEndian bool
	alignment int

	// The present field.
	kind byte
	size int
}

func newLayout(l *lua.LState) layout { return layout{l: l, format: vm.StringArg(l, 1), alignment: 1} }

var fixedSizes = map[byte]int{'b': 1, 'B': 1, 'h': 2, 'H': 2, 'l': 8, 'L': 8, 'T': 8, 'f': 4, 'd': 8, 'x': 1, 's': 0}

// next moves to the next field, if there is one.
func (y *layout) next() bool {
	for y.format != "" {
		vm.Of(y.l).Work(1)
		y.kind, y.format = y.format[0], y.format[1:]
		switch y.kind {
		case ' ':
		case '<', '>':
			y.bigEndian = y.kind == '>'
		case '!':
			if y.alignment = y.number(8); y.alignment == 0 || y.alignment&(y.alignment-1) != 0 {
				vm.Fail(y.l, "alignment %d is not a power of 2", y.alignment)
			}
		case 'c':
			y.size = y.number(1)
			return true
		case 'i', 'I':
			if y.size = y.number(4); y.size > maxIntegerSize {
				vm.Fail(y.l, "integral size %d is larger than limit of %d", y.size, maxIntegerSize)
			}
			return true
		default:
			var known bool
			if y.size, known = fixedSizes[y.kind]; !known {
				vm.BadArgument(y.l, 1, "invalid format option '"+string(rune(y.kind))+"'")
			}
			return true
		}
	}
	return false
}

func (y *layout) number(otherwise int) int {
	rest := strings.TrimLeft(y.format, "0123456789")
	if len(rest) == len(y.format) {
		return otherwise
	}
	n, _ := vm.ParseNumber(y.format[:len(y.format)-len(rest)])
	if y.format = rest; n > math.MaxInt32 {
		vm.Fail(y.l, "integral size overflow")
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

func structSize(l *lua.LState) int {
	size := 0
	for y := newLayout(l); y.next(); size += y.padding(size) + y.size {
		if y.kind == 's' {
			vm.BadArgument(l, 1, "option 's' has no fixed size")
		} else if y.kind == 'c' && y.size == 0 {
			vm.BadArgument(l, 1, "option 'c0' has no fixed size")
		}
	}
	return vm.ReturnNumber(l, size)
}

func packStruct(l *lua.LState) int {
	out, arg := vm.NewBuffer(l), 2
	for y := newLayout(l); y.next(); {
		out.Add(strings.Repeat("\x00", y.padding(out.Len())))
		switch y.kind {
		case 'x':
			out.Add("\x00")
			continue
		case 's':
			out.Add(vm.StringArg(l, arg))
			out.Add("\x00")
		case 'c':
			s := vm.StringArg(l, arg)
			if len(s) < y.size {
				vm.BadArgument(l, arg+1, "string too short")
			}
			out.Add(s[:cmp.Or(y.size, len(s))])
		default:
			out.Add(y.encode(vm.NumberArg(l, arg)))
		}
		arg++
	}
	return vm.ReturnString(l, out.String())
}

func (y *layout) encode(n float64) string {
	bits := vm.Unsigned(n)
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
	return string(field[:y.size])
}

func (y *layout) decode(s string) float64 {
	var field [maxIntegerSize]byte
	if copy(field[:], s); y.bigEndian {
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

func unpackStruct(l *lua.LState) int {
	y, data, at := newLayout(l), vm.StringArg(l, 2), vm.OptionalInt(l, 3, 1)-1
	if at < 0 {
		vm.BadArgument(l, 3, "offset must be 1 or greater")
	}
	l.SetTop(2)
	for ; y.next(); at += y.size {
		if l.GetTop() > vm.MaxResults {
			vm.Fail(l, "stack overflow (too many results)")
		}
		if y.kind == 'c' && y.size == 0 {
			size, ok := vm.ToNumber(l.Get(-1))
			if !ok || l.GetTop() == 2 {
				vm.Fail(l, "format 'c0' needs a previous size")
			}
			y.size = int(vm.Integer(size))
			l.Pop(1)
		}
		if at += y.padding(at); y.size < 0 || y.size > len(data)-at {
			vm.BadArgument(l, 2, "data string too short")
		}
		switch y.kind {
		case 'x':
		case 'c':
			l.Push(vm.Of(l).Copy(data[at : at+y.size]))
		case 's':
			s, _, ended := strings.Cut(data[at:], "\x00")
			if !ended {
				vm.Fail(l, "unfinished string in data")
			}
			l.Push(vm.Of(l).Copy(s))
			y.size = len(s) + 1
		default:
			l.Push(vm.Number(y.decode(data[at : at+y.size])))
		}
	}
	l.Push(lua.LNumber(at + 1))
	return l.GetTop() - 2
}
