package lua

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"
)

// Integer truncates n as C does on amd64, whatever the machine.
func Integer(n float64) int64 {
	if n >= -(1<<63) && n < 1<<63 {
		return int64(n)
	}
	return math.MinInt64
}

// Unsigned is Integer for C's unsigned long.
func Unsigned(n float64) uint64 {
	if n >= 1<<63 {
		return uint64(Integer(n-1<<63)) ^ 1<<63
	}
	return uint64(Integer(n))
}

// MaxNumberSize bounds the bytes that AppendNumber adds.
const MaxNumberSize = 24

// AppendNumber spells n as tostring does.
func AppendNumber(dst []byte, n float64) []byte {
	switch whole := int64(n); {
	case float64(whole) == n && whole != 0 && -1e14 < whole && whole < 1e14:
		return strconv.AppendInt(dst, whole, 10)
	case n == 0 || n-n != 0:
		if math.Signbit(n) {
			dst = append(dst, '-')
		}
		if n == 0 {
			return append(dst, '0')
		} else if math.IsNaN(n) {
			return append(dst, "nan"...)
		}
		return append(dst, "inf"...)
	}
	return strconv.AppendFloat(dst, n, 'g', 14, 64)
}

const spaces = " \t\n\v\f\r"

// cString returns the part of b that C's string functions see.
func cString(b []byte) []byte {
	if end := bytes.IndexByte(b, 0); end >= 0 {
		return b[:end]
	}
	return b
}

// ParseNumber reads a number as C's strtod does, with spaces around it.
func ParseNumber(b []byte) (float64, bool) {
	if n, size := ParseShort(b); size == len(b) {
		return n, size > 0
	}
	if n, err := strconv.ParseFloat(string(b), 64); err == nil && bytes.IndexByte(b, '_') < 0 {
		return n, true
	}
	s := strings.ToLower(strings.Trim(string(cString(b)), spaces))
	switch {
	case s == "-nan":
		return invalid, true
	case s == "+nan":
		return math.NaN(), true
	case strings.Contains(s, "x") && !strings.Contains(s, "p"):
		s += "p0"
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.Contains(s, "_")
}

// ParseShort reads the digits at the start of b, with any point between them, up to
// 15 bytes. So few are exact in a double, and one division rounds them rightly.
func ParseShort(b []byte) (n float64, size int) {
	digits, point := 0, 0
	for ; size < min(len(b), 15); size++ {
		if c := b[size] - '0'; c <= 9 {
			digits = digits*10 + int(c)
		} else if b[size] == '.' && point == 0 && size > 0 {
			point = size + 1
		} else {
			break
		}
	}
	if point == 0 {
		return float64(digits), size
	}
	return float64(digits) / math.Pow10(size-point), size
}

// invalid is the NaN that amd64 gives for an invalid operation.
var invalid = math.Float64frombits(0xFFF8 << 48)

// likeC gives the NaN of a failed operation the sign that C's library does.
func likeC(result, x, y float64) float64 {
	switch {
	case !math.IsNaN(result):
		return result
	case math.IsNaN(x):
		return x
	case math.IsNaN(y):
		return y
	}
	return invalid
}

func power(x, y float64) float64 { return likeC(math.Pow(x, y), x, y) }

// modulo converts the product, so that no machine fuses it with the subtraction.
func modulo(x, y float64) float64 { return x - float64(math.Floor(x/y)*y) }

func arithmetic(op opcode, x, y float64) float64 {
	switch op {
	case opAdd:
		return x + y
	case opSub:
		return x - y
	case opMul:
		return x * y
	case opDiv:
		return x / y
	case opMod:
		return modulo(x, y)
	case opPow:
		return power(x, y)
	default:
		return -x
	}
}

// ToNumber converts a number, or a string that spells one.
func (s *State) ToNumber(v Value) (float64, bool) {
	if !v.IsString() {
		return v.Float(), v.IsNumber()
	}
	b := s.Bytes(v)
	s.steps -= len(b) / 4
	n, ok := ParseNumber(b)
	return Number(n).Float(), ok
}

// ToString converts a number to a string, and returns any other value as it is.
func (s *State) ToString(v Value) Value {
	if !v.IsNumber() {
		return v
	}
	var digits [MaxNumberSize]byte
	return s.String(AppendNumber(digits[:0], v.Float()))
}
