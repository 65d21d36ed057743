package longdouble

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestPlainNumbersAreReadAndSpelledAsAnyOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		digits := strconv.FormatUint(random.Uint64()>>random.IntN(64), 10)
		digits = "000000"[:random.IntN(7)] + digits
		point := random.IntN(len(digits) + 1)
		text := "-"[:random.IntN(2)] + digits[:point] + "."[:random.IntN(2)] + digits[point:]
		got, _ := Parse([]byte(text))
		want, ok := Parse([]byte(text + "e0")) // which is not plain
		if !ok || got.Compare(want) != 0 {
			t.Fatalf("%s is read as %v, want %v", text, got.big(), want.big())
		}
		if spelled, want := got.appendFixed(nil, 17), want.big().Text('f', 17); string(spelled) != want {
			t.Fatalf("%s is spelled %s, want %s", text, spelled, want)
		}
	}
}

func TestAppendFixedAgreesWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	floats := []float64{0, math.Inf(1), math.NaN(), 0.99995, 0.999999999, 1e300, 1e-300}
	for range 20_000 { // Those with few bits make ties.
		floats = append(floats, math.Ldexp(float64(int64(random.Uint64())>>random.IntN(64)), 10-random.IntN(140)))
	}
	for _, f := range floats {
		for _, decimals := range []int{1, 4, 17, 19} {
			if got, want := AppendFixed(nil, f, decimals), strconv.FormatFloat(f, 'f', decimals, 64); string(got) != want {
				t.Fatalf("%g with %d decimals is %s, want %s", f, decimals, got, want)
			}
		}
	}
}
