package engine

import (
	"errors"
	"runtime"
	"testing"

	"shoal/slots"
	"shoal/storage"
)

func TestWaitsThatAreGivenUpLeaveABoundedNumberOfGoroutines(t *testing.T) {
	e := &Engine{Parts: Parts{Keyspace: storage.New()}}
	holder, quit := e.Keyspace.NewTx(), make(chan struct{})
	holder.Lock(7)
	close(quit)
	w := &Worker{engine: e, quit: quit, plan: plan{slots: []slots.Slot{7}}}
	for range 2 * maxAbandonedWaits {
		if err := w.awaitLocks(); !errors.Is(err, errGaveUp) {
			t.Fatal(err)
		}
	}
	if left := e.abandonedWaits.Load(); left != maxAbandonedWaits {
		t.Errorf("%d goroutines wait, want %d", left, maxAbandonedWaits)
	}
	for holder.Unlock(); e.abandonedWaits.Load() > 0; {
		runtime.Gosched()
	}
	if err := e.Keyspace.Close(); err != nil {
		t.Error(err)
	}
}
