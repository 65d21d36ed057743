package grisu

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestSpellsAsValkey(t *testing.T) {
	for _, text := range []string{
		"999999999999975.7", "1000000000000010.3", "0.1", "-1.5", "0.000001", "1e-7", "10000000", "1e+8", "5e-324", "1.7976931348623157e+308",
	} {
		f, _ := strconv.ParseFloat(text, 64)
		if got := string(Append(nil, f)); got != text {
			t.Errorf("got %s, want %s", got, text)
		}
	}
}

func TestReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200_000 {
		f := math.Float64frombits(random.Uint64() >> random.IntN(3) &^ (1<<random.IntN(53) - 1))
		if f == 0 || math.IsNaN(f) || math.IsInf(f, 0) {
			continue
		}
		text := string(Append(nil, f))
		if back, err := strconv.ParseFloat(text, 64); err != nil || back != f {
			t.Fatalf("%v became %s", f, text)
		}
	}
}
