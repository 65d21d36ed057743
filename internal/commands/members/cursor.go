package members

import (
	"hash/crc32"

	"shoal/internal/data/arena/index"
	"shoal/slots"
)

// ShardsCursor is a cursor of SCAN over all shards. Like a node's, it is a slot and a place
// in that slot, so it outlives any move of slots. Above them is a mark of the slot's
// master, since a place means nothing on another node.
type ShardsCursor uint64

const (
	nodeCursorBits = index.HashBits + 14
	// CursorBits keeps a ShardsCursor below 2^53, which JavaScript can count to.
	CursorBits = 53
)

func markOf(master string) ShardsCursor {
	return ShardsCursor(crc32.ChecksumIEEE([]byte(master))) % (1 << (CursorBits - nodeCursorBits)) << nodeCursorBits
}

// CursorAt returns the cursor at the start of a slot. After the last it is 0.
func CursorAt(slot slots.Slot) ShardsCursor { return ShardsCursor(slot%slots.Count) << index.HashBits }

// CursorFrom returns the cursor for one that the master at an address has given.
func CursorFrom(master string, cursor uint64) ShardsCursor {
	return ShardsCursor(cursor) | markOf(master)
}

// Slot returns the slot that the scan has reached.
func (c ShardsCursor) Slot() slots.Slot {
	return slots.Slot(c % (1 << nodeCursorBits) >> index.HashBits)
}

// For returns the cursor to give the master of its slot. A new master begins the slot again.
func (c ShardsCursor) For(master string) uint64 {
	if place := c % (1 << nodeCursorBits); c-place == markOf(master) {
		return uint64(place)
	}
	return uint64(CursorAt(c.Slot()))
}
