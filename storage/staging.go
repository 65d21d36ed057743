package storage

import (
	"crypto/rand"
	"strconv"

	"shoal/slots"
)

// A staging key holds a value that is arriving in pieces. Its name is a hash tag,
// the mark, and so many random letters.
const (
	stagingMark    = "}shoal-staging:"
	stagingLetters = 26
)

// StagingKey returns a new name in a slot, for a key that every policy evicts last.
func StagingKey(slot slots.Slot) []byte {
	var tag []byte
	for n := int64(0); tag == nil || slots.Of(tag) != slot; n++ {
		tag = strconv.AppendInt(tag[:0], n, 10)
	}
	return []byte("{" + string(tag) + stagingMark + rand.Text()[:stagingLetters])
}

func isStaging(key []byte) bool {
	end := len(key) - stagingLetters
	return end > len(stagingMark) && string(key[end-len(stagingMark):end]) == stagingMark
}
