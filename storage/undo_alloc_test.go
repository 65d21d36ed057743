// The race detector makes a sync.Pool drop some of what it is given.

//go:build !race

package storage

import (
	"testing"

	"shoal/internal/data/value"
	"shoal/slots"
)

func TestKeepingUndoDoesNotAllocate(t *testing.T) {
	_, tx := open(t)
	key, v := []byte("key"), value.Value{Bytes: []byte("value")}
	for _, end := range []func(){tx.Undo, tx.DropUndo, tx.Undo} {
		if n := testing.AllocsPerRun(100, func() {
			tx.Lock(slots.Of(key))
			tx.KeepUndo()
			tx.Put(key, v)
			end()
			tx.Unlock()
		}); n != 0 {
			t.Errorf("%v allocations", n)
		}
	}
}
