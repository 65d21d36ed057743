// Package slots maps keys to the 16,384 hash slots of a Redis Cluster and
// describes sets of slots. It imports nothing else from Shoal.
package slots

import (
	"bytes"

	"github.com/sigurn/crc16"
)

// Count is the number of hash slots.
const Count = 16384

// Slot is a hash slot, below Count.
type Slot uint16

var xmodem = crc16.MakeTable(crc16.CRC16_XMODEM)

// Of returns the slot of a key. If the key has a hash tag, only the tag counts.
func Of(key []byte) Slot {
	return Slot(crc16.Checksum(tag(key), xmodem) % Count)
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
