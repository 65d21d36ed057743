package arena

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopyDoesWhatCopyDoes(t *testing.T) {
	src := make([]byte, 2*copyStep+3)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src)
	for _, room := range []int{0, 1, copyStep, copyStep + 1, len(src), len(src) + 1} {
		got, want := make([]byte, room), make([]byte, room)
		if n := Copy(got, src); n != copy(want, src) || !bytes.Equal(got, want) {
			t.Errorf("into %d bytes it copied %d, or the wrong ones", room, n)
		}
	}
}
