package storage

import (
	"bytes"
	"testing"

	"shoal/internal/data/value"
	"shoal/slots"
)

func TestAValueStaysInItsArenaBuffer(t *testing.T) {
	const size, header = 300 << 10, 40
	key := []byte("key")
	for name, test := range map[string]struct {
		length int
		// then is the rest of the command.
		then  func(*Tx)
		stays bool
	}{
		"whole":    {size - 100, func(*Tx) {}, true},
		"a part":   {size / 2, func(*Tx) {}, false},
		"edited":   {size - 100, func(tx *Tx) { tx.Resize(key, size-50); tx.Resize(key, size-100) }, false},
		"replaced": {size - 100, func(tx *Tx) { v, _ := tx.Peek(key); tx.Put(key, value.Value{Bytes: bytes.Clone(v.Bytes)}) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			k, tx := open(t)
			empty := k.Used()
			arenaBuffer := k.NewArenaBuffer(size)
			request := bytes.Repeat([]byte("0123456789"), size/10)
			copy(arenaBuffer.Bytes(), request)
			arrived, want := arenaBuffer.Bytes()[header:][:test.length], request[header:][:test.length]

			tx.Lock(slots.Of(key))
			defer tx.Unlock()
			tx.Offer(arenaBuffer)
			tx.Put(key, value.Value{Bytes: arrived})
			test.then(tx)
			tx.Offer(nil)
			if !bytes.Equal(arenaBuffer.Bytes(), request) {
				t.Error("the request changed under its command")
			}
			arenaBuffer.Release()
			clear(k.NewArenaBuffer(size).Bytes()) // which would reuse a block that was wrongly freed

			v, _ := tx.Peek(key)
			if stays := &v.Bytes[0] == &arrived[0]; stays != test.stays || !bytes.Equal(v.Bytes, want) {
				t.Errorf("stayed: %t, and is whole: %t", stays, bytes.Equal(v.Bytes, want))
			}
			grown := tx.Resize(key, arenaBuffer.block.capacity)
			if moved := &grown[0] != &v.Bytes[0]; test.stays && !moved || !bytes.HasPrefix(grown, want) {
				t.Error("the value grew past its block, or changed")
			}
			uncounted := func() int64 { return k.arena.Allocated() - k.arena.Counted() }
			if tx.Delete(key); k.Used()-empty > 32<<10 || uncounted() != int64(arenaBuffer.block.capacity) || tx.Snapshotting() {
				t.Errorf("%d bytes are still used, and %d uncounted", k.Used()-empty, uncounted())
			}
		})
	}
}

func TestAnArenaBufferNeverCountsAsUsed(t *testing.T) {
	k, _ := open(t)
	k.NewArenaBuffer(60 << 20).Release()
	if k.Used() != BaseMemory || k.Peak() != BaseMemory { // the peak sees every moment
		t.Errorf("%d bytes are used and %d were, want %d", k.Used(), k.Peak(), BaseMemory)
	}
}
