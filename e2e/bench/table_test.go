package main

import (
	"slices"
	"testing"

	"shoal/e2e/internal/proc"
)

func TestRowsHoldMediansAgainstTheBetterPeer(t *testing.T) {
	programs := []proc.Program{proc.Shoal, proc.Valkey, proc.Redis}
	samples := map[proc.Program][]float64{proc.Shoal: {900, 1, 120}, proc.Valkey: {90, 110}, proc.Redis: {150}}
	for b, want := range map[bar][]string{
		atLeast(1.1): {"0.80×", "≥ 1.10×", "MISSED"},
		atLeast(0.8): {"0.80×", "≥ 0.80×", "met"},
		atMost(1):    {"1.20×", "≤ 1.00×", "MISSED"},
		atMost(1.25): {"1.20×", "≤ 1.25×", "met"},
		atMost(0):    {"1.20×", "", ""},
	} {
		want = append([]string{"row", "120", "100", "150"}, want...)
		if got := (&row{"row", b, samples}).cells(programs); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
