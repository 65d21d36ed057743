package bitmap

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"shoal/internal/base/ensure"
)

func TestMain(m *testing.M) {
	ensure.SeedProperties()
	m.Run()
}

func TestCountAndFindAgreeWithGet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := make([]byte, 40)
		for _, at := range rapid.SliceOfN(rapid.Int64Range(0, 319), 0, 6).Draw(t, "set") {
			Set(b, at, true)
		}
		if rapid.Bool().Draw(t, "flip") {
			Not(b)
		}
		first := rapid.Int64Range(0, 319).Draw(t, "first")
		last := rapid.Int64Range(first, 319).Draw(t, "last")
		counts, lowest := map[bool]int{}, map[bool]int64{false: -1, true: -1}
		for at := last; at >= first; at-- {
			counts[Get(b, at)]++
			lowest[Get(b, at)] = at
		}
		if Count(b, first, last) != counts[true] || Find(b, true, first, last) != lowest[true] || Find(b, false, first, last) != lowest[false] {
			t.Errorf("want %d set bits, and the lowest at %v", counts[true], lowest)
		}
	})
}

func TestOverflow(t *testing.T) {
	for _, c := range []struct {
		field                       Field
		n, step, wrapped, saturated int64
	}{
		{Field{Width: 8}, 250, 10, 4, 255},
		{Field{Width: 8}, 5, -10, 251, 0},
		{Field{Width: 8, Signed: true}, 127, 1, -128, 127},
		{Field{Width: 63}, 0, math.MinInt64, 0, 0},
		{Field{Width: 64, Signed: true}, -1, math.MinInt64, math.MaxInt64, math.MinInt64},
	} {
		wrapped, _ := c.field.Add(c.n, c.step, Wrap)
		saturated, _ := c.field.Add(c.n, c.step, Saturate)
		if _, fits := c.field.Add(c.n, c.step, Fail); fits || wrapped != c.wrapped || saturated != c.saturated {
			t.Errorf("%+v: fits %v, wraps to %d, saturates to %d", c, fits, wrapped, saturated)
		}
	}
}
