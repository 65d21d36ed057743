package rdbwire

import (
	"hash/crc64"
	"math/rand/v2"
	"testing"
)

func TestChecksumAgreesWithTheStandardLibrary(t *testing.T) {
	text := make([]byte, 100)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text)
	for n := range text {
		if got, want := Checksum(uint64(n), text[:n]), ^crc64.Update(^uint64(n), &jones[0], text[:n]); got != want {
			t.Fatalf("of %d bytes: got %x, want %x", n, got, want)
		}
	}
}
