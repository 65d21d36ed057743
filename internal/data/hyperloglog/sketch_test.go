package hyperloglog

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"testing"
)

func unpack(t *testing.T, s Sketch) *Registers {
	t.Helper()
	var registers Registers
	if err := registers.Include(s); err != nil {
		t.Fatal(err)
	}
	return &registers
}

func TestBothEncodingsAgreeAndEstimateWell(t *testing.T) {
	sketches := map[int]*Sketch{0: new(New()), math.MaxInt: new(New())}
	for n := 1; n <= 10_000; n++ {
		for maxSparse, s := range sketches {
			if _, err := s.Add([]byte(strconv.Itoa(n)), maxSparse); err != nil {
				t.Fatal(err)
			}
		}
		if n%500 != 1 {
			continue
		}
		dense, sparse := *sketches[0], *sketches[math.MaxInt]
		if !dense.IsDense() || sparse.IsDense() || *unpack(t, dense) != *unpack(t, sparse) {
			t.Fatalf("the encodings differ after %d elements", n)
		}
		if got := unpack(t, dense).Estimate(); math.Abs(float64(got)/float64(n)-1) > 0.03 {
			t.Errorf("%d elements are estimated as %d", n, got)
		}
	}
}

func TestUnionTakesTheHigherOfEachPairOfRanks(t *testing.T) {
	const ranks = registerMask + 1
	// Each pair comes at each of the 32 places that are worked on together.
	for shift := range 32 {
		a, b := New(), New()
		if err := errors.Join(a.MakeDense(), b.MakeDense()); err != nil {
			t.Fatal(err)
		}
		for index := range registerCount {
			a.setRegister(index, uint8((index+shift)%ranks))
			b.setRegister(index, uint8((index+shift)/ranks%ranks))
		}
		union := unpack(t, a)
		if err := union.Include(b); err != nil {
			t.Fatal(err)
		}
		for index, got := range slices.Collect(union.Ranks()) {
			if x, y := a.register(index), b.register(index); got != max(x, y) {
				t.Fatalf("register %d is %d, from %d and %d", index, got, x, y)
			}
		}
	}
}

// Any string can be SET and then used as a sketch.
func FuzzSparseRuns(f *testing.F) {
	for _, runs := range []string{"\x7f\xff", "\x7f", "", "\x7f\xff\x83", "\x7f\xfb\x83", "\x80\x80\x7f\xfd"} {
		f.Add([]byte(runs), []byte("element"))
	}
	f.Fuzz(func(t *testing.T, runs, element []byte) {
		s := slices.Concat(New()[:headerSize], runs)
		var before Registers
		damage := before.Include(s)
		if _, err := s.Add(element, 3000); damage != nil {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		index, rank := place(element)
		if before.sketch().setRegister(index, max(before.sketch().register(index), rank)); before != *unpack(t, s) {
			t.Error("the addition did not raise just its register")
		}
	})
}
