package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"shoal/cluster/internal/consensus"
)

func TestAWriteThatHangsFailsInTimeAndIsNotOverlapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, writes := make(chan struct{}), 0
		w := &stateWriter{write: func(consensus.State) error { writes++; <-release; return nil }}
		began := time.Now()
		for range 3 {
			if w.save(consensus.State{Self: "old"}, time.Second) == nil {
				t.Error("it succeeded")
			}
		}
		if synctest.Wait(); time.Since(began) != time.Second || writes != 1 {
			t.Errorf("%d writes took %v", writes, time.Since(began))
		}
		close(release)
		synctest.Wait()
		if err := w.save(consensus.State{Self: "new"}, time.Second); err != nil || w.saved.Load().Self != "new" {
			t.Errorf("got %v, with %q saved", err, w.saved.Load().Self)
		}
	})
}

func TestASlowDiskIsGivenMoreTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &stateWriter{write: func(consensus.State) error { time.Sleep(3 * time.Second); return nil }}
		first := w.save(consensus.State{}, time.Second)
		time.Sleep(3 * time.Second)
		if second := w.save(consensus.State{}, time.Second); first == nil || second != nil {
			t.Errorf("got %v, then %v", first, second)
		}
	})
}
