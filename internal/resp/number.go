package resp

import (
	"bytes"
	"math"
	"strconv"
)

// ParseInt reads an integer as Redis does: only in the one way that it would
// print it, so with no plus sign, space or leading zero.
func ParseInt(b []byte) (int64, bool) {
	digits := b
	negative := len(b) > 0 && b[0] == '-'
	if negative {
		digits = b[1:]
	}
	if len(digits) == 0 || len(digits) > 19 || digits[0] == '0' && len(b) > 1 {
		return 0, false
	}
	var n uint64
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	if negative {
		return -int64(n), n <= 1<<63
	}
	return int64(n), n <= math.MaxInt64
}

// AppendDouble spells f as Redis does a score: the shortest digits that read
// back as f, with an exponent only where the plain form would be long.
func AppendDouble(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case f == 0 && math.Signbit(f):
		return append(dst, "-0"...)
	case f == math.Trunc(f) && math.Abs(f) <= 1<<62:
		return strconv.AppendInt(dst, int64(f), 10)
	}
	var scratch [32]byte
	text := strconv.AppendFloat(scratch[:0], f, 'e', -1, 64)
	e := bytes.IndexByte(text, 'e')
	exponent, _ := strconv.Atoi(string(text[e+1:]))
	digits := max(1, len(bytes.TrimPrefix(text[:e], []byte("-")))-1)
	decimals := digits - 1 - exponent
	if decimals <= 0 && exponent < digits+7 || decimals > 0 && (decimals < 7 || max(exponent, -exponent) < 4) {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	dst = append(dst, text[:e+2]...)
	return strconv.AppendInt(dst, int64(max(exponent, -exponent)), 10)
}
