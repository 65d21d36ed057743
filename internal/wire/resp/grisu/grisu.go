// Package grisu spells doubles with Loitsch's Grisu2, as Redis does. The digits
// always read back as the same double, but now and then they are not the
// shortest or the nearest, which strconv's are. It imports nothing else of Shoal.
package grisu

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"sync"
)

// Append spells a finite number that is not zero, with an exponent only where
// the plain form would be long.
func Append(dst []byte, f float64) []byte {
	if f < 0 {
		dst = append(dst, '-')
	}
	whole, scale := decimal(math.Abs(f))
	var room [20]byte
	digits := strconv.AppendUint(room[:0], whole, 10)
	point := len(digits) + scale
	magnitude := max(point-1, 1-point)
	switch {
	case scale >= 0 && scale < 8:
		return append(append(dst, digits...), "0000000"[:scale]...)
	case scale < 0 && (scale > -7 || magnitude < 4) && point > 0:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	case scale < 0 && (scale > -7 || magnitude < 4):
		return append(append(dst, "0.00000"[:2-point]...), digits...)
	}
	if dst = append(dst, digits[0]); len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	if dst = append(dst, 'e'); point > 0 {
		dst = append(dst, '+')
	}
	return strconv.AppendInt(dst, int64(point-1), 10)
}

// power is 10^decimal, rounded to mantissa × 2^binary.
type power struct {
	mantissa        uint64
	binary, decimal int
}

const lowestPower, powerStep = -348, 8

var powers = sync.OnceValue(func() []power {
	table := make([]power, 87)
	for i := range table {
		p := &table[i]
		p.decimal = lowestPower + i*powerStep
		exact, _ := new(big.Rat).SetString("1e" + strconv.Itoa(p.decimal))
		rounded := new(big.Float).SetPrec(64).SetRat(exact)
		p.binary = rounded.MantExp(rounded) - 64
		p.mantissa, _ = rounded.SetMantExp(rounded, 64).Uint64()
	}
	return table
})

// powerFor returns a power that leaves 32 to 60 bits of fraction in a 64-bit
// mantissa with that exponent. Where two would do, the first guess decides.
func powerFor(exponent int) (p power, fraction int) {
	table := powers()
	for i := (int(float64(-exponent-len(table))*(math.Ln2/math.Ln10)) - lowestPower) / powerStep; ; {
		switch fraction = -(exponent + table[i].binary + 64); {
		case fraction > 60:
			i++
		case fraction < 32:
			i--
		default:
			return table[i], fraction
		}
	}
}

func (p power) times(mantissa uint64) uint64 {
	high, low := bits.Mul64(mantissa, p.mantissa)
	return high + low>>63
}

// decimal returns a positive number as whole × 10^scale.
func decimal(f float64) (whole uint64, scale int) {
	const hidden = 1 << 52
	word := math.Float64bits(f)
	mantissa, exponent := word%hidden, -1074
	if word >= hidden {
		mantissa, exponent = mantissa+hidden, int(word/hidden)-1075
	}
	shift := bits.LeadingZeros64(mantissa)
	middle, above, below := mantissa<<shift, uint64(1)<<(shift-1), uint64(1)<<(shift-1)
	if mantissa == hidden {
		below /= 2
	}
	p, fraction := powerFor(exponent - shift)

	// Any number up to slack below top reads back as f, which is gap below top.
	top := p.times(middle+above) - 1
	slack, gap := top-p.times(middle-below)-1, top-p.times(middle)
	unit := uint64(1) << fraction
	whole, scale = top>>fraction, -p.decimal
	rest := top & (unit - 1)
	if rest <= slack {
		for whole >= 10 && rest+whole%10*unit <= slack {
			whole, rest, unit, scale = whole/10, rest+whole%10*unit, unit*10, scale+1
		}
	} else {
		for rest >= slack {
			whole, rest = whole*10+rest*10>>fraction, rest*10&(unit-1)
			slack, gap, scale = slack*10, gap*10, scale-1
		}
	}
	for rest < gap && slack-rest >= unit && (rest+unit < gap || gap-rest > rest+unit-gap) {
		whole, rest = whole-1, rest+unit
	}
	return whole, scale
}
