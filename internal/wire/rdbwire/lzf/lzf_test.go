package lzf

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
)

func TestRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var c Compressor
	for range 500 {
		src := make([]byte, random.IntN(20000))
		alphabet := 1 << random.IntN(9)
		for i := range src {
			src[i] = byte(random.IntN(alphabet))
		}
		packed := c.Append(nil, src)
		if alphabet == 1 && len(packed) > len(src)/80+8 {
			t.Fatalf("%d zeros became %d bytes", len(src), len(packed))
		}
		got, err := Expand(nil, packed, len(src))
		if err != nil || !bytes.Equal(got, src) {
			t.Fatalf("%d bytes over %d letters came back changed: %v", len(src), alphabet, err)
		}
	}
}

func TestFalseSizeAllocatesNothing(t *testing.T) {
	src := []byte{0, 'a', 0xE0, 255, 0}
	allocations := testing.AllocsPerRun(100, func() {
		if _, err := Expand(nil, src, 1<<30); !errors.Is(err, ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzExpand(f *testing.F) {
	f.Add([]byte{0, 'a', 0xE0, 255, 0}, uint16(265))
	f.Add([]byte{0x20, 0}, uint16(3))
	f.Fuzz(func(t *testing.T, src []byte, size uint16) {
		if got, err := Expand(make([]byte, 300), src, int(size)); err == nil && len(got) != int(size) {
			t.Fatalf("got %d bytes, want %d", len(got), size)
		}
	})
}
