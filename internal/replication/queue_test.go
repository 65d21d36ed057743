package replication

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"shoal/internal/base/ensure"
	"shoal/internal/config"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

// startShard returns two nodes of a cluster that are in sync.
func startShard(t *testing.T) (master, replica *testNode) {
	t.Helper()
	master, replica = startNode(t, &testShard{}), startNode(t, &testShard{})
	master.Lead(replog.NewID())
	replica.Follow(master.addr)
	awaitLogged(t, master, master.write("."))
	awaitCopy(t, master, replica)
	return master, replica
}

func awaitLogged(t *testing.T, master *testNode, p replog.Position) {
	t.Helper()
	ensure.Eventually(t, "the replica acknowledges", func() bool { return master.shard.ackedBy("1") >= p })
}

func TestABusyReplicaAcknowledgesWhatItHasOnlyLogged(t *testing.T) {
	for name, occupy := range map[string]func(master, replica *testNode) (release func()){
		"a reader": func(_, replica *testNode) func() {
			replica.slot.Lock() // however overdue the queue becomes
			return replica.slot.Unlock
		},
		"a slow write": func(master, replica *testNode) func() {
			replica.slowness = make(chan struct{})
			master.write("slow")
			return func() { close(replica.slowness) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			master, replica := startShard(t)
			release := sync.OnceFunc(occupy(master, replica))
			defer release()
			var end replog.Position
			for i := range 20 {
				end = master.write(strings.Repeat(strconv.Itoa(i), 1<<i))
				awaitLogged(t, master, end)
			}
			history, _ := replica.History()
			status := replica.Status()
			if got := string(replica.contents()); got != "." || history.Current != master.Log.History().Current ||
				history.Current.Offset-status.Applied != replica.Unapplied() || replica.Unapplied() == 0 {
				t.Errorf("it holds %.20q, has logged %v and applied %d", got, history.Current, status.Applied)
			}
			if copies := master.Copies(end); copies.Replicas != 0 {
				t.Error("WAIT counts a write that is not applied")
			}
			release()
			if copies, err := master.AwaitCopies(t.Context(), end, Copies{Replicas: 1}); err != nil || copies.Replicas != 1 {
				t.Fatal(copies, err)
			}
			awaitCopy(t, master, replica)
		})
	}
}

func TestAReplicaThatNothingDelaysHasAppliedWhatItAcknowledges(t *testing.T) {
	master, replica := startShard(t)
	fresh := 0
	for range 100 {
		ensure.NoError(t, replica.catchUp(t.Context())) // so that one delay spoils only one write
		end := master.write("x")
		for master.shard.ackedBy("1") < end {
			time.Sleep(50 * time.Microsecond)
		}
		if len(replica.contents()) == len(master.contents()) {
			fresh++
		}
	}
	if fresh < 90 { // a busy machine is a delay too
		t.Errorf("only %d of 100 writes were applied when acknowledged", fresh)
	}
}

func TestRecordsArriveOnceAndInOrderAmongReadersAndBrokenLinks(t *testing.T) {
	master, replica := startShard(t)
	random := rand.New(rand.NewPCG(3, 4))
	release := func() {}
	for i := range 300 {
		switch random.IntN(20) {
		case 0, 1:
			release()
			release = replica.read(t)
		case 2, 3:
			release()
		case 4:
			replica.Halt()
			replica.Follow(master.addr)
		case 5:
			awaitLogged(t, master, master.Log.End())
		case 6:
			awaitLogged(t, master, master.Log.End())
			master.Lead(replog.NewID())
		}
		master.write(strconv.Itoa(i) + strings.Repeat("-", random.IntN(1<<random.IntN(18))))
	}
	release()
	awaitCopy(t, master, replica)
	if full := master.Status().FullSyncs; full != 1 {
		t.Errorf("%d full syncs, want 1", full)
	}
}

func TestAPromotedReplicaEndsItsReaderAndAppliesAll(t *testing.T) {
	master, replica := startShard(t)
	replica.read(t)
	awaitLogged(t, master, master.write("acknowledged"))
	replica.Halt()
	replica.Follow("127.0.0.1:1")
	if replica.Unapplied() == 0 || replica.Status().Master.Port != 1 {
		t.Fatal("following another master waited for the reader")
	}
	replica.Lead(replog.NewID())
	if got := string(replica.contents()); got != ".acknowledged" {
		t.Errorf("it serves %q", got)
	}
}

func TestAQueueThatWaitsTooLongOrGrowsTooLargeIsOverdue(t *testing.T) {
	e := &Replicator{Options: Options{Log: replog.NewLog()}}
	e.Log.Enqueue(0, []byte("x"))
	e.hurryIfLate()
	if e.hurryIfLate(); e.Log.Overdue() {
		t.Error("a new queue is overdue")
	}
	e.queue.oldestAt = e.queue.oldestAt.Add(-maxQueueDelay)
	if e.hurryIfLate(); !e.Log.Overdue() {
		t.Error("an old queue is not overdue")
	}

	var in intake
	log, record := replog.NewLog(), make([]byte, maxUnapplied/8)
	for i := 1; i <= 8; i++ {
		log.Enqueue(log.End(), record)
		patience := time.Minute
		if i == 8 {
			patience = 10 * stuckAfter
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		err := in.await(ctx, log, len(record), maxUnapplied)
		if cancel(); (err != nil) != (i == 8) || log.Overdue() != (i >= 4) {
			t.Fatalf("at %d eighths: overdue is %t, and reading on gave %v", i, log.Overdue(), err)
		}
	}
}

func TestAChainedSyncIsCutAtWhatIsApplied(t *testing.T) {
	a, b, c := startNode(t, nil), startNode(t, nil), startNode(t, nil)
	b.ReplicaOf(a.endpoint())
	a.write("applied")
	awaitCopy(t, a, b)
	b.read(t)
	a.write("queued")
	ensure.Eventually(t, "b has a queue", func() bool { return b.Unapplied() > 0 })
	a.Lead(replog.NewID())
	a.write("renamed")
	ensure.Eventually(t, "b has logged it all", func() bool { return b.Log.History().Current == a.Log.History().Current })
	c.ReplicaOf(b.endpoint())
	awaitCopy(t, a, c)
}

func TestARecordThatFailsAfterItWasLoggedIsNotPassedOffAsApplied(t *testing.T) {
	master, replica := startShard(t)
	release := replica.read(t)
	master.write("fails")
	awaitLogged(t, master, master.write("later"))
	replica.Halt()
	discards := replica.files.discards.Load()
	release()
	ensure.Eventually(t, "its files are replaced", func() bool { return replica.files.discards.Load() > discards && !replica.base.missing.Load() })
	history, _ := replica.History()
	if got := string(replica.contents()); got != ".later" || !replica.Diverged() || history.Current.ID == master.Log.History().Current.ID {
		t.Errorf("it holds %q under %v; diverged: %t", got, history.Current, replica.Diverged())
	}
	replica.Follow(master.addr)
	awaitCopy(t, master, replica)
	if replica.Diverged() {
		t.Error("it counts as diverged after a full sync")
	}
}

func TestARecordThatCannotBeRunIsNeverLogged(t *testing.T) {
	master, replica := startShard(t)
	replica.read(t)
	sound := master.write("sound")
	awaitLogged(t, master, sound)
	logged := replica.Log.End()
	master.Log.Append(resp.AppendCommand(nil, "UNKNOWN"))
	master.write("later")
	ensure.Eventually(t, "the link ends", func() bool { return !replica.Status().Master.Up })
	if replica.Log.End() != logged || master.shard.ackedBy("1") != sound {
		t.Error("it went past the unknown command")
	}
}

func TestAnOldMasterStepsDownBesideAWriterAndFollowsAfterIt(t *testing.T) {
	old, next := startShard(t)
	next.Lead(replog.NewID())
	release := old.read(t)
	old.Halt()
	if old.Status().Master == nil {
		t.Error("a halted node reports that it is a master")
	}
	old.Follow(next.addr)
	old.write("late")
	release()
	next.write("true")
	awaitCopy(t, next, old)
}

func TestRolesChangeWhileTheDiskHangs(t *testing.T) {
	master, replica := startNode(t, &testShard{}), startNode(t, &testShard{})
	replica.files.discarded = make(chan struct{})
	master.Lead(replog.NewID())
	replica.Follow(master.addr)
	ensure.Eventually(t, "it discards its files", func() bool { return replica.files.discards.Load() == 1 })
	replica.Halt()
	replica.Lead(replog.NewID())
	if !replica.Admission.State().WritesPaused() {
		t.Error("it takes writes while its files are being discarded")
	}
	close(replica.files.discarded)
	ensure.Eventually(t, "it takes writes", func() bool { return !replica.Admission.State().WritesPaused() })
}

func TestAMasterWithoutFilesTakesNoWrites(t *testing.T) {
	master, replica := startNode(t, nil), startNode(t, nil)
	replica.files.failing.Store(true)
	replica.ReplicaOf(master.endpoint())
	awaitCopy(t, master, replica)
	replica.ReplicaOf(config.Endpoint{})
	state := replica.Admission.State
	if !state().WritesPaused() {
		t.Error("it takes writes that no file would hold")
	}
	ensure.Eventually(t, "it says why", func() bool { return strings.HasPrefix(state().WriteRefusal(), "MISCONF") })
	replica.files.failing.Store(false)
	ensure.Eventually(t, "it takes writes", func() bool { return !state().WritesPaused() && state().WriteRefusal() == "" })
}

func TestASnapshotThatCannotBeReadLeavesTheOldData(t *testing.T) {
	for _, c := range []struct{ load, snapshot string }{
		{"flush-before-load", "NEWER"}, {"disabled", "NEWER"}, {"disabled", "RDB unreadable"}, {"on-empty-db", "RDB unreadable"},
	} {
		t.Run(c.load+"/"+c.snapshot, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer listener.Close()
			replica := startNode(t, nil, "--repl-diskless-load", c.load)
			replica.write("precious")
			replica.ReplicaOf(config.Endpoint{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port})
			conn, err := listener.Accept()
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, "+OK\r\n+OK\r\n+FULLRESYNC "+replog.NewID()+" 0\r\n$"+strconv.Itoa(len(c.snapshot))+"\r\n"+c.snapshot)
			_, _ = io.Copy(io.Discard, conn)
			if got := string(replica.contents()); got != "precious" || replica.files.discards.Load() != 0 {
				t.Errorf("the data is %q, and the files were discarded %d times", got, replica.files.discards.Load())
			}
		})
	}
}

func TestARecordLargerThanTheBufferCausesNoFullSync(t *testing.T) {
	master := startNode(t, nil, "--repl-backlog-size", "16kb", "--client-output-buffer-limit", "replica 1mb 0 0")
	replica := startNode(t, nil)
	replica.ReplicaOf(master.endpoint())
	awaitCopy(t, master, replica)
	ensure.Eventually(t, "its sync is over", func() bool {
		master.mu.Lock()
		defer master.mu.Unlock()
		return master.replicas[0].pacer.until.Swap(0) > 0
	})
	master.write(strings.Repeat("x", 16<<20))
	master.write("more")
	awaitCopy(t, master, replica)
	if s := master.Status(); s.FullSyncs != 1 || s.Resumed != 0 {
		t.Errorf("%d full syncs and %d resumed, want 1 and 0", s.FullSyncs, s.Resumed)
	}
}

func TestALargeRecordCountsAsProgressUntilItIsStoredOrHasHadItsTime(t *testing.T) {
	master, replica := startShard(t)
	replica.files.reach(replica.Log.End())
	replica.queue.mu.Lock()
	a := replica.queue.source.acker
	replica.queue.mu.Unlock()
	const size = 16 << 20
	rest := resp.AppendCommand(nil, "ADD", strings.Repeat("x", size))
	send := func(n int) {
		master.Log.Append(rest[:n])
		master.Log.Flush()
		rest = rest[n:]
	}
	send(size - readSize)
	ensure.Eventually(t, "the master hears that it is arriving", func() bool {
		send(1)
		return master.shard.arrivals.Load() >= 2
	})
	send(len(rest))
	ensure.Eventually(t, "a file that never gets it stops counting", func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.end == replica.Log.End() && a.end > a.arrivalAt && !a.isArriving()
	})
	a.mu.Lock()
	early := time.Until(a.arrivalEnds)
	if a.mu.Unlock(); early > 0 {
		t.Errorf("it stopped counting %v early", early)
	}
	replica.files.reach(replica.Log.End())
	awaitLogged(t, master, master.Log.End())
}

func TestAReplicaIsNotBlamedForWhatItsMastersFileHoldsBack(t *testing.T) {
	master, _ := startShard(t)
	master.Log.Append(pingRecord) // and no flush gets to the replica's turn
	ensure.Eventually(t, "the wait counts as progress", func() bool { return master.shard.arrivals.Load() > 0 })
}

// addressless is a socket that its peer has reset.
type addressless struct{ net.Conn }

func (addressless) RemoteAddr() net.Addr { return nil }

func TestAVanishedPeerIsRefused(t *testing.T) {
	if err := startNode(t, nil).Serve(addressless{}, Request{}); err == nil || !strings.HasPrefix(err.Error(), "ERR") {
		t.Error(err)
	}
}
