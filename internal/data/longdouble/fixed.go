package longdouble

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// Numbers as people write them fit in 64-bit integers, where math/big and strconv take ten times as long.

// powersOfTen are all that fit in 64 bits.
var powersOfTen = func() (powers [20]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

// parsePlain reads a decimal without an exponent, if its digits make a 64-bit integer.
func parsePlain(text []byte) (Number, bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	var digits uint64
	count, point := 0, -1
	for _, c := range text {
		switch {
		case c == '.' && point < 0:
			point = count
		case c-'0' > 9 || digits >= math.MaxUint64/10:
			return Number{}, false
		default:
			digits, count = 10*digits+uint64(c-'0'), count+1
		}
	}
	if count == 0 || count >= len(powersOfTen) || digits == 0 {
		return Number{}, count > 0 && digits == 0
	}
	float := new(big.Float).SetUint64(digits)
	if point >= 0 {
		float.Quo(float, new(big.Float).SetUint64(powersOfTen[count-point]))
	}
	if negative {
		float.Neg(float)
	}
	return Number{float}, true
}

// AppendFixed is strconv.AppendFloat in the format 'f', with 1 to 19 decimals.
func AppendFixed(dst []byte, f float64, decimals int) []byte {
	fraction, exponent := math.Frexp(math.Abs(f))
	if shift := mantissaBits - exponent; fraction > 0 && fraction < 1 && shiftFits(shift) {
		return appendFixed(dst, f < 0, uint64(fraction*(1<<53))<<(mantissaBits-53), shift, decimals)
	}
	return strconv.AppendFloat(dst, f, 'f', decimals, 64)
}

func (n Number) appendFixed(dst []byte, decimals int) []byte {
	var scaled big.Float
	if shift := mantissaBits - n.big().MantExp(&scaled); scaled.Sign() != 0 && shiftFits(shift) {
		mantissa, _ := scaled.SetMantExp(scaled.Abs(&scaled), mantissaBits).Uint64()
		return appendFixed(dst, n.float.Signbit(), mantissa, shift, decimals)
	}
	return n.big().Append(dst, 'f', decimals)
}

func shiftFits(shift int) bool { return shift > 0 && shift < 128 }

// appendFixed spells mantissa / 2^shift, rounded to the nearest, and a tie to even.
func appendFixed(dst []byte, negative bool, mantissa uint64, shift, decimals int) []byte {
	unit, whole := powersOfTen[decimals], mantissa>>shift
	high, low := bits.Mul64(mantissa-whole<<shift, unit)
	// The product is split at shift: into the decimals, and what they leave out, with its top bit first.
	var kept, restHigh, restLow uint64
	if shift < 64 {
		kept, restHigh = high<<(64-shift)|low>>shift, low<<(64-shift)
	} else {
		kept, restHigh, restLow = high>>(shift-64), high<<(128-shift)|low>>(shift-64), low<<(128-shift)
	}
	if half := uint64(1) << 63; restHigh > half || restHigh == half && (restLow > 0 || kept%2 == 1) {
		if kept++; kept == unit {
			whole, kept = whole+1, 0
		}
	}
	if negative {
		dst = append(dst, '-')
	}
	dst = append(strconv.AppendUint(dst, whole, 10), '.')
	var scratch [20]byte
	digits := strconv.AppendUint(scratch[:0], kept, 10)
	return append(append(dst, "0000000000000000000"[:decimals-len(digits)]...), digits...)
}
