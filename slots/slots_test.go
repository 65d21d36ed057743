package slots

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sigurn/crc16"
)

func TestOf(t *testing.T) {
	for key, want := range map[string]Slot{"123456789": 0x31C3, "foo": 12182, "": 0} {
		if got := Of([]byte(key)); got != want {
			t.Errorf("Of(%q) = %d, want %d", key, got, want)
		}
	}
}

func TestTag(t *testing.T) {
	for key, want := range map[string]string{
		"{user}.name": "user",
		"a{b}{c}":     "b",
		"a{}{c}":      "a{}{c}",
		"a{{b}}":      "{b",
		"a}b{":        "a}b{",
	} {
		if got := string(tag([]byte(key))); got != want {
			t.Errorf("tag(%q) = %q, want %q", key, got, want)
		}
	}
}

func TestRanges(t *testing.T) {
	ranges := Ranges(func(s Slot) bool { return s < 3 || s == 7 || s >= Count-2 })
	if got, want := fmt.Sprint(ranges), "[0-2 7 16382-16383]"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	last := ranges[2]
	if got := slices.Collect(last.All()); last.Len() != 2 || !slices.Equal(got, []Slot{16382, 16383}) {
		t.Errorf("%v has length %d and slots %v", last, last.Len(), got)
	}
}

func TestChecksumIsTheLibrarys(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for i := range 5000 {
		key := make([]byte, i%50)
		_, _ = random.Read(key)
		if got, want := checksum(key), crc16.Checksum(key, xmodem); got != want {
			t.Fatalf("%x gives %x, want %x", key, got, want)
		}
	}
}
