// Package longdouble does the arithmetic of INCRBYFLOAT and HINCRBYFLOAT as Redis
// does on x86-64, in C's long double with its 64-bit mantissa. That is why 0.1 plus
// 0.2 is "0.3" there. It imports nothing else of Shoal.
package longdouble

import (
	"bytes"
	"math"
	"math/big"
	"regexp"
	"strconv"
)

const (
	mantissaBits = 64
	// A finite number is m × 2^e with 0.5 ≤ |m| < 1 and e in this range.
	minExponent, maxExponent = -16444, 16384
	// maxText is the longest text that Redis reads as a number.
	maxText = 5*1024 - 1
	// No text within maxText is in range with a larger exponent, unless it is zero.
	maxWrittenExponent = 40_000
)

var (
	infinity    = regexp.MustCompile(`^[+-]?(?i:inf|infinity)$`)
	decimal     = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)(?:[eE]([+-]?\d+))?$`)
	hexadecimal = regexp.MustCompile(`^[+-]?0[xX]([[:xdigit:]]+\.?[[:xdigit:]]*|\.[[:xdigit:]]+)(?:[pP]([+-]?\d+))?$`)
)

// Number is a long double that is not NaN. The zero Number is 0.
type Number struct{ float *big.Float }

// Parse reads what C's strtold reads, without blanks. It refuses NaN, and a number
// too large or too small for the type.
func Parse(text []byte) (Number, bool) {
	if len(text) > maxText {
		return Number{}, false
	}
	if n, ok := parsePlain(text); ok {
		return n, true
	}
	parts := decimal.FindSubmatch(text)
	if parts == nil {
		if infinity.Match(text) {
			return Number{new(big.Float).SetInf(text[0] == '-')}, true
		}
		if parts = hexadecimal.FindSubmatch(text); parts == nil {
			return Number{}, false
		}
	}
	if len(bytes.Trim(parts[1], "0.")) == 0 {
		return Number{}, true
	}
	// Atoi gives 0 for no exponent, and the nearest int for a huge one.
	if written, _ := strconv.Atoi(string(parts[2])); written > maxWrittenExponent || written < -maxWrittenExponent {
		return Number{}, false
	}
	exact, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return Number{}, false
	}
	float := new(big.Float).SetPrec(mantissaBits).SetRat(exact)
	exponent := float.MantExp(nil)
	return Number{float}, exponent >= minExponent && exponent <= maxExponent
}

func (n Number) big() *big.Float {
	if n.float == nil {
		return new(big.Float)
	}
	return n.float
}

// IsInf reports whether n is infinite.
func (n Number) IsInf() bool { return n.big().IsInf() }

// Add returns n + other, and whether that is finite.
func (n Number) Add(other Number) (Number, bool) {
	if n.IsInf() || other.IsInf() {
		return Number{}, false
	}
	sum := new(big.Float).SetPrec(mantissaBits).Add(n.big(), other.big())
	return Number{sum}, sum.MantExp(nil) <= maxExponent
}

// Text spells a finite number with up to 17 decimals and no exponent.
func (n Number) Text() []byte {
	text := bytes.TrimSuffix(bytes.TrimRight(n.appendFixed(make([]byte, 0, 40), 17), "0"), []byte("."))
	if string(text) == "-0" {
		return text[1:]
	}
	return text
}

// Largest returns the finite number that is farthest from 0, with the sign of an integer.
func Largest(sign int) Number {
	float := new(big.Float).SetPrec(mantissaBits).SetUint64(math.MaxUint64)
	if float.SetMantExp(float, maxExponent-mantissaBits); sign < 0 {
		float.Neg(float)
	}
	return Number{float}
}

// Compare orders numbers.
func (n Number) Compare(other Number) int { return n.big().Cmp(other.big()) }

// Negated returns -n.
func (n Number) Negated() Number { return Number{new(big.Float).Neg(n.big())} }

// Float64 returns the nearest double, which may be infinite or 0.
func (n Number) Float64() float64 {
	f, _ := n.big().Float64()
	return f
}
