package migration

import (
	"encoding/binary"
	"slices"
	"time"

	"shoal/internal/base/database"
	"shoal/slots"
	"shoal/storage"
)

// A frame of accesses follows the commands that made its keys. For each key it holds
// three varints and the key. They are the database; twice the idle seconds, or twice the
// count plus one; and the length of the key.

// maxAccessKey is the longest key whose entry fits a frame.
const maxAccessKey = maxFrame - 3*binary.MaxVarintLen32

// accessFrames gathers the contents of such frames.
type accessFrames [][]byte

func (f *accessFrames) add(r storage.Record, a storage.Access) {
	if len(r.Key) > maxAccessKey {
		return
	}
	if n := len(*f); n == 0 || len((*f)[n-1])+len(r.Key) > maxAccessKey {
		*f = append(*f, nil)
	}
	number := uint64(a.N) << 1
	if a.Counted {
		number++
	}
	last := &(*f)[len(*f)-1]
	for _, n := range [...]uint64{uint64(r.DB), number, uint64(len(r.Key))} {
		*last = binary.AppendUvarint(*last, n)
	}
	*last = append(*last, r.Key...)
}

// setAccesses applies a frame of accesses. Nothing is logged: a replica sees no
// reads, so it knows no better of the master's other keys.
func (r *receiver) setAccesses(content []byte) error {
	tx := r.migrator.Keyspace.NewTx()
	tx.Now, tx.Expiry = time.Now().UnixMilli(), storage.Keep
	for len(content) > 0 {
		var fields [3]uint64
		for i := range fields {
			var n int
			if fields[i], n = binary.Uvarint(content); n <= 0 {
				return r.link.malformed(accesses)
			}
			content = content[n:]
		}
		db, number, length := fields[0], fields[1], fields[2]
		if db >= database.Max || length > uint64(len(content)) {
			return r.link.malformed(accesses)
		}
		key, slot := content[:length], slots.Of(content[:length])
		if _, moving := slices.BinarySearchFunc(r.job.Slots, slot, compareToSlot); !moving {
			return r.link.malformed(accesses)
		}
		tx.DB, content = database.ID(db), content[length:]
		tx.Lock(slot)
		tx.SetAccess(key, storage.Access{Counted: number&1 == 1, N: uint32(number >> 1)})
		tx.Unlock()
	}
	return nil
}

func compareToSlot(r slots.Range, slot slots.Slot) int {
	switch {
	case r.Last < slot:
		return -1
	case r.First > slot:
		return 1
	}
	return 0
}
