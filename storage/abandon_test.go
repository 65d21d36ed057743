package storage

import (
	"errors"
	"strconv"
	"testing"

	"shoal/internal/data/value"
)

func TestAReservationThatABarrierMayHaveMissedIsRevoked(t *testing.T) {
	k := New()
	defer k.Close()
	for _, inTheWay := range []bool{false, true} {
		interrupted := false
		r := k.NewTx().Reserve(nil, func() bool { return inTheWay }, func() { interrupted = true })
		if r.Revoked() != inTheWay || interrupted != inTheWay {
			t.Errorf("in the way: %t, revoked: %t, interrupted: %t", inTheWay, r.Revoked(), interrupted)
		}
		r.Release()
	}
}

func TestNoWriterWaitsForAnAbandonedSnapshot(t *testing.T) {
	k := New()
	defer k.Close()
	tx, keys := k.NewTx(), make([][]byte, 40)
	tx.LockAll()
	for i := range keys {
		keys[i] = []byte(strconv.Itoa(i))
		tx.Put(keys[i], value.Value{Bytes: make([]byte, maxBacklog/16)})
	}
	tx.Unlock()
	snap, err := k.Snapshot(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer snap.Close()
	blocked := func() <-chan struct{} {
		tx.LockAll()
		defer tx.Unlock()
		for _, key := range keys {
			if wait := tx.Ready(key); wait != nil {
				return wait
			}
		}
		return nil
	}
	wait := blocked()
	if wait == nil {
		t.Fatal("the backlog has no limit")
	}
	k.AbandonSnapshots()
	if <-wait; blocked() != nil {
		t.Error("a writer still waits")
	}
	if err := snap.Each(func(Record) error { return nil }); !errors.Is(err, ErrFlushed) {
		t.Errorf("the snapshot ended with %v", err)
	}
}
