package migration

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"shoal/internal/base/ensure"
	"shoal/internal/persistence/rdb"
)

func (n *testNode) fillHash(key string, fields int) {
	args := []string{"HSET", key}
	for i := range fields {
		if args = append(args, "field:"+strconv.Itoa(i), "value:"+strconv.Itoa(i)); len(args) > 2000 || i == fields-1 {
			n.client.Do(args...)
			args = args[:2]
		}
	}
}

// fillStrings adds so many times 32 KB.
func (n *testNode) fillStrings(count int) {
	for i := range count {
		n.do(fmt.Sprintf("SETRANGE {b}large%d 32767 x", i))
	}
}

func TestTheTargetAndItsReplicaEndWithTheSlotsAsTheyWereWritten(t *testing.T) {
	source, target := newNode(t), newNode(t)
	replica := target.addReplica()
	source.fillHash("{f}hash", 50_000)
	source.fillStrings(100)
	source.do("SET {a}stays 1", "SET {b}huge "+strings.Repeat("x", 3*window), "SET {b}brief v PXAT 99999999999999")
	target.do("SET {b}stale 1")

	transfer, outcome := start(source, target, ample)
	random := rand.New(rand.NewPCG(1, 2))
	write := func() {
		i := random.IntN(100)
		source.do(fmt.Sprintf("APPEND {b}large%d y", i), fmt.Sprintf("HINCRBY {f}hash n%d 1", i), "INCR {a}stays",
			"MULTI", "INCR {b}count", fmt.Sprintf("RPUSH {b}list %d", i), "EXEC")
	}
	for !isClosed(transfer.CaughtUp()) && !isClosed(transfer.Done()) {
		write()
	}
	write()
	source.do("APPEND {b}huge " + strings.Repeat("z", 2*window))
	finish(t, transfer, outcome)

	source.do("DEL {a}stays")
	if want := source.digest(); target.digest() != want || replica.digest() != want {
		t.Errorf("the target has %v and its replica %v, want %v", target.digest(), replica.digest(), want)
	}
	if p := transfer.Progress(); !p.SnapshotDone || p.Left != 0 || p.Keys < 103 || p.Sent < 5*window || p.Confirmed != p.Sent {
		t.Errorf("the progress at the end is %+v", p)
	}
	if err := target.Drop(t.Context(), moving); err != nil {
		t.Fatal(err)
	}
	ensure.Eventually(t, "the replica is empty", func() bool { return replica.digest() == rdb.Digest{} })
}

func TestTheTargetsGateHoldsTheStreamButNoWriterOfTheSource(t *testing.T) {
	source, target := newNode(t), newNode(t)
	source.fillStrings(200)
	source.fillHash("{b}hash", 20_000)
	source.fillHash("{f}hash", 20_000)
	hold := target.Gate.Hold(0)
	transfer, outcome := start(source, target, ample)
	ensure.Eventually(t, "the window is full", func() bool { return transfer.Progress().Sent > window-maxFrame })

	source.do("HSET {b}hash new 1", "HSET {f}hash new 1")
	if p := transfer.Progress(); p.Sent > window || p.Confirmed != 0 || p.Keys > 150 || isClosed(transfer.CaughtUp()) {
		t.Errorf("with the gate shut, the progress is %+v", p)
	}
	hold.Release()
	catchUp(t, transfer)
	finish(t, transfer, outcome)
	if source.digest() != target.digest() {
		t.Error("the copy differs")
	}
}

func TestOldValuesPastTheBoundWaitForTheTarget(t *testing.T) {
	source, target := newNode(t), newNode(t)
	source.maxHeld = 200 << 10
	source.fillHash("{b}hash", 100_000)
	transfer, outcome := start(source, target, ample)
	ensure.Eventually(t, "the transfer has caught up", func() bool {
		if p := transfer.Progress(); p.Left > source.maxHeld+window+2*maxFrame {
			t.Fatalf("the progress is %+v", p)
		}
		return isClosed(transfer.CaughtUp())
	})
	finish(t, transfer, outcome)
	if source.digest() != target.digest() {
		t.Error("the copy differs")
	}
}

func TestFinishFailsUnlessTheLastBytePassesTheGate(t *testing.T) {
	source, target := newNode(t), newNode(t)
	near, far := connect(t)
	finishing := make(chan struct{})
	job := Job{Slots: moving, Patience: ample, Finishing: func(context.Context) error { close(finishing); return nil }}
	transfer, outcome := source.send(near, job), target.receive(t.Context(), far, job)
	catchUp(t, transfer)
	target.Gate.Hold(target.Log.End())
	source.do("SET {b}last 1")
	go func() {
		<-finishing
		target.Gate.Abandon()
	}()
	wantError(t, transfer.Finish(t.Context()), "outcome is unknown")
	wantError(t, outcome(), "outcome is unknown")
}

func TestTheRateLimitHoldsUntilItIsLiftedOrTheSlotsArePaused(t *testing.T) {
	for _, lifted := range []bool{true, false} {
		source, target := newNode(t), newNode(t)
		source.fillStrings(100)
		source.limitRate("100000")
		began := time.Now()
		transfer, outcome := start(source, target, ample)
		ensure.Eventually(t, "the limit is in force", func() bool { return transfer.Progress().Sent > maxFrame+15_000 })
		if sent, most := transfer.Progress().Sent, maxFrame+int64(100_000*time.Since(began).Seconds()); sent > most {
			t.Errorf("sent %d bytes where %d were allowed", sent, most)
		}
		if source.limitRate("1"); lifted {
			source.limitRate("0")
			catchUp(t, transfer)
		}
		finish(t, transfer, outcome)
	}
}

func TestWritesThatRunTooFarAheadEndTheTransfer(t *testing.T) {
	source, target := newNode(t), newNode(t)
	source.maxHeld = 1 << 20
	target.Gate.Hold(0)
	transfer, outcome := start(source, target, ample)
	for content := strings.Repeat("x", 10_000); !isClosed(transfer.Done()); {
		source.do("SET {b} " + content)
	}
	wantError(t, transfer.Err(), "1 MB ahead of the target")
	wantError(t, outcome(), "source")
	if transfer.Close(); source.Log.Active() {
		t.Error("the log still has a reader")
	}
}

func TestAFlushOnEitherSideEndsTheTransfer(t *testing.T) {
	for side := range 2 {
		nodes := []*testNode{newNode(t), newNode(t)}
		nodes[0].do("SET {b} 1")
		transfer, outcome := start(nodes[0], nodes[1], ample)
		catchUp(t, transfer)
		nodes[side].do("FLUSHALL")
		wantError(t, transfer.Finish(t.Context()), ErrFlushed.Error())
		if outcome() == nil {
			t.Errorf("the target finished after a flush of node %d", side)
		}
	}
}

func TestTheTargetRefusesAKeyOutsideItsSlots(t *testing.T) {
	source, target := newNode(t), newNode(t)
	source.do("SET {b} 1")
	near, far := connect(t)
	transfer := source.send(near, Job{Slots: moving, Patience: ample})
	outcome := target.receive(t.Context(), far, Job{Slots: firstSlot, Patience: ample})
	wantError(t, transfer.Finish(t.Context()), "the target gave up: a command is outside")
	wantError(t, outcome(), "outside")
	if target.digest() != (rdb.Digest{}) {
		t.Error("the key was stored")
	}
}

func TestACancelledTargetStopsInMidStream(t *testing.T) {
	source, target := newNode(t), newNode(t)
	source.fillStrings(100)
	target.Gate.Hold(0)
	near, far := connect(t)
	ctx, cancel := context.WithCancel(t.Context())
	job := Job{Slots: moving, Patience: ample}
	transfer, outcome := source.send(near, job), target.receive(ctx, far, job)
	ensure.Eventually(t, "keys arrive", func() bool { return target.Keyspace.Counts().Keys > 0 })
	if cancel(); !errors.Is(outcome(), context.Canceled) {
		t.Errorf("got %v", outcome())
	}
	<-transfer.Done()
	wantError(t, transfer.Err(), "target")
	if transfer.Close(); source.Keyspace.NewTx().Snapshotting() {
		t.Error("the snapshot is still open")
	}
}
