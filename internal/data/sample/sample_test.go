package sample

import "testing"

func TestPositionsAreAsManyAsAskedAndReachEveryMember(t *testing.T) {
	const size = 20
	for _, r := range []Request{{1, false}, {5, false}, {6, false}, {size, false}, {99, false}, {3, true}, {99, true}} {
		reached := map[int]bool{}
		for range 2000 {
			picks, distinct := 0, map[int]bool{}
			for i := range r.Positions(size) {
				picks++
				distinct[i], reached[i] = true, true
			}
			if picks != r.From(size) || !r.Repeats && len(distinct) != picks {
				t.Fatalf("%+v gave %d picks, %d of them distinct", r, picks, len(distinct))
			}
		}
		if len(reached) != size || !reached[0] || !reached[size-1] {
			t.Errorf("%+v reached %v", r, reached)
		}
	}
}
