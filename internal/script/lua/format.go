package lua

import (
	"bytes"
	"math"
	"slices"
	"strconv"
)

// directive is one conversion of C's printf.
type directive struct {
	left, plus, space, alternate, zeros bool
	width, precision                    int // a precision that is not given is negative
	verb                                byte
}

// maxConversion bounds a number's: the digits of the largest, with the highest precision.
const maxConversion = 512

func format(s *State) int {
	template, out, top := s.StringArg(1), s.NewBuffer(), s.Top()
	for arg, at := 1, 0; ; {
		from := at
		for at < len(template) && template[at] != '%' {
			at++
		}
		if at > from {
			out.Add(template[from:at])
		}
		if at++; at > len(template) {
			s.Work(len(template) / 2)
			return s.Return(out.Value())
		}
		if byteAt(template, at) == '%' {
			out.AddByte('%')
			at++
			continue
		}
		if arg++; arg > top {
			s.BadArgument(arg, "no value")
		}
		var d directive
		at = d.read(s, template, at)
		d.convert(s, out, arg)
	}
}

// read returns where the directive ends.
func (d *directive) read(s *State, template []byte, at int) int {
	for first := at; d.flag(byteAt(template, at)); at++ {
		if at-first == 5 {
			s.Fail("invalid format (repeated flags)")
		}
	}
	d.width, at = twoDigits(template, at)
	if d.precision = -1; byteAt(template, at) == '.' {
		d.precision, at = twoDigits(template, at+1)
	}
	if d.verb = byteAt(template, at); isDigit(d.verb) {
		s.Fail("invalid format (width or precision too long)")
	}
	return at + 1
}

func (d *directive) flag(c byte) bool {
	switch c {
	case '-':
		d.left = true
	case '+':
		d.plus = true
	case ' ':
		d.space = true
	case '#':
		d.alternate = true
	case '0':
		d.zeros = true
	default:
		return false
	}
	return true
}

func twoDigits(b []byte, at int) (n, end int) {
	for end = at; end < at+2 && isDigit(byteAt(b, end)); end++ {
		n = n*10 + int(b[end]-'0')
	}
	return n, end
}

// longString is the size from which %s takes a string whole, with any zeros in it.
const longString = 100

func (d *directive) convert(s *State, out *Buffer, arg int) {
	out.Grow(maxConversion)
	start, digits := len(out.Bytes), 0
	switch d.verb {
	case 'q':
		quote(out, s.StringArg(arg))
		return
	case 's':
		b := s.StringArg(arg)
		if d.precision >= 0 {
			b = cString(b[:min(len(b), d.precision)])
		} else if len(b) < longString {
			b = cString(b)
		}
		out.Add(b)
		d.zeros = false
	case 'c':
		out.AddByte(byte(s.IntArg(arg)))
		d.zeros = false
		d.pad(out, start, start)
		out.Bytes = out.Bytes[:start+len(cString(out.Bytes[start:]))]
		return
	case 'd', 'i':
		n := Integer(s.NumberArg(arg))
		d.sign(out, n < 0)
		digits = len(out.Bytes)
		d.integer(out, uint64(max(n, -n)), 10)
	case 'o', 'u', 'x', 'X':
		digits = d.unsigned(out, Unsigned(s.NumberArg(arg)))
	case 'e', 'E', 'f', 'g', 'G':
		x := s.NumberArg(arg)
		d.sign(out, math.Signbit(x))
		digits = len(out.Bytes)
		d.float(out, math.Abs(x))
		s.Work(20)
	default:
		s.Fail("invalid option '%%%s' to 'format'", cString([]byte{d.verb}))
	}
	if d.verb < 'a' {
		shiftCase('a', 'z')(out.Bytes[start:])
	}
	if d.width > 0 {
		d.pad(out, start, digits)
	}
}

func quote(out *Buffer, b []byte) {
	out.AddByte('"')
	for _, c := range b {
		switch out.state.Work(1); c {
		case '"', '\\', '\n':
			out.AddByte('\\')
			out.AddByte(c)
		case '\r':
			out.AddString(`\r`)
		case 0:
			out.AddString(`\000`)
		default:
			out.AddByte(c)
		}
	}
	out.AddByte('"')
}

func (d *directive) sign(out *Buffer, negative bool) {
	switch {
	case negative:
		out.AddByte('-')
	case d.plus:
		out.AddByte('+')
	case d.space:
		out.AddByte(' ')
	}
}

// unsigned returns where the digits start.
func (d *directive) unsigned(out *Buffer, n uint64) int {
	base := 10
	if d.verb == 'o' {
		base = 8
	} else if d.verb != 'u' {
		if base = 16; d.alternate && n != 0 {
			out.AddString("0x")
		}
	}
	digits := len(out.Bytes)
	if d.integer(out, n, base); base == 8 && d.alternate && byteAt(out.Bytes, digits) != '0' {
		fill(out, digits, 1, '0')
	}
	return digits
}

func (d *directive) integer(out *Buffer, n uint64, base int) {
	start := len(out.Bytes)
	if n != 0 || d.precision != 0 {
		out.Bytes = strconv.AppendUint(out.Bytes, n, base)
	}
	if d.precision >= 0 {
		d.zeros = false
		fill(out, start, d.precision-(len(out.Bytes)-start), '0')
	}
}

func (d *directive) float(out *Buffer, x float64) {
	if x-x != 0 {
		out.Bytes, d.zeros = AppendNumber(out.Bytes, x), false
		return
	}
	start, verb, precision := len(out.Bytes), d.verb|0x20, d.precision
	if precision < 0 {
		precision = 6
	}
	if verb == 'g' {
		if precision = max(precision, 1); d.alternate { // which keeps the zeros at the end
			verb, precision = 'e', precision-1
			spelling := strconv.AppendFloat(nil, x, 'e', precision, 64)
			exponent, _ := strconv.Atoi(string(spelling[bytes.IndexByte(spelling, 'e')+1:]))
			if -4 <= exponent && exponent <= precision {
				verb, precision = 'f', precision-exponent
			}
		}
	}
	out.Bytes = strconv.AppendFloat(out.Bytes, x, verb, precision, 64)
	if d.alternate && precision == 0 {
		mantissa, _, _ := bytes.Cut(out.Bytes[start:], []byte("e"))
		fill(out, start+len(mantissa), 1, '.')
	}
}

// pad brings what was written from start to the width. Zeros go where the digits start.
func (d *directive) pad(out *Buffer, start, digits int) {
	switch missing := d.width - (len(out.Bytes) - start); {
	case d.left:
		fill(out, len(out.Bytes), missing, ' ')
	case d.zeros:
		fill(out, digits, missing, '0')
	default:
		fill(out, start, missing, ' ')
	}
}

// fill inserts n bytes, for which there is room.
func fill(out *Buffer, at, n int, c byte) {
	if n <= 0 {
		return
	}
	out.Bytes = slices.Grow(out.Bytes, n)[:len(out.Bytes)+n]
	copy(out.Bytes[at+n:], out.Bytes[at:])
	for i := range n {
		out.Bytes[at+i] = c
	}
}
