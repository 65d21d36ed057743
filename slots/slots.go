// Package slots maps keys to the 16,384 hash slots of a Redis Cluster and
// describes sets of slots. It imports nothing else from Shoal.
package slots

import "bytes"

// Count is the number of hash slots.
const Count = 16384

// Slot is a hash slot, below Count.
type Slot uint16

// Of returns the slot of a key. If the key has a hash tag, only the tag counts.
func Of(key []byte) Slot {
	return Slot(checksum(tag(key)) % Count)
}

// tag returns what stands between the first "{" and the next "}", or the whole
// key if that is missing or empty.
func tag(key []byte) []byte {
	open := bytes.IndexByte(key, '{')
	if open < 0 {
		return key
	}
	rest := key[open+1:]
	if end := bytes.IndexByte(rest, '}'); end > 0 {
		return rest[:end]
	}
	return key
}
