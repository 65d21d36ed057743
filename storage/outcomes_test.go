package storage

import (
	"context"
	"testing"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/engine/twophase"
	"shoal/slots"
)

// A commit takes its marks away first. A move that went on then would leave its effects behind.
func TestAwaitOutcomesOutlastsTheLocksOfACommit(t *testing.T) {
	k, slot := New(), slots.Of([]byte("a"))
	defer k.Close()
	id, tx, span := twophase.ID{Home: "home"}, k.NewTx(), slots.Range{First: slot, Last: slot}
	k.Attempts.Apply(twophase.Record{Kind: twophase.Prepared, ID: id, Share: twophase.Share{Keys: []database.Key{{Name: "a"}}}})
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- k.AwaitOutcomes(ctx, span) }()
	time.Sleep(patience) // A wait for a mutex would stop the clock of synctest.

	tx.Lock(slot)
	defer tx.Unlock()
	tx.MarkLongHeld(true) // so that the wait for the lock can be given up
	defer tx.MarkLongHeld(false)
	k.Attempts.Apply(twophase.Record{Kind: twophase.Resolved, ID: id})
	time.Sleep(patience)
	cancel()
	if <-result == nil {
		t.Error("it returned while the commit held the slot")
	}
}
