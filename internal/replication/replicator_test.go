package replication

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"shoal/internal/base/ensure"
	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/replication/replog"
)

func TestFullSyncThenStream(t *testing.T) {
	for _, diskless := range []string{"yes", "no"} {
		for _, load := range []string{"disabled", "flush-before-load"} {
			t.Run(diskless+"/"+load, func(t *testing.T) {
				master := startNode(t, nil, "--repl-diskless-sync", diskless)
				replica := startNode(t, nil, "--repl-diskless-load", load)
				master.write(strings.Repeat("before", 100_000))
				replica.write("its own")
				replica.ReplicaOf(master.endpoint())
				awaitCopy(t, master, replica)
				end := master.write(strings.Repeat("more than the socket holds", 500_000))
				if copies, err := master.AwaitCopies(t.Context(), end, Copies{Replicas: 1, SyncedReplicas: 1}); err != nil || copies.Replicas != 1 {
					t.Fatal(copies, err)
				}
				awaitCopy(t, master, replica)
			})
		}
	}
}

func TestAChainResumesAfterAFailover(t *testing.T) {
	a, b, c := startNode(t, nil), startNode(t, nil), startNode(t, nil)
	b.ReplicaOf(a.endpoint())
	c.ReplicaOf(b.endpoint())
	a.write("1")
	awaitCopy(t, a, c)
	ensure.Eventually(t, "b is online", func() bool { return a.Status().Replicas[0].Online })
	if err := a.StartFailover(Failover{}); err != nil {
		t.Fatal(err)
	}
	ensure.Eventually(t, "the failover ends", func() bool { return !a.FailingOver() })
	b.write("2")
	awaitCopy(t, b, a)
	awaitCopy(t, b, c)
	if s := b.Status(); s.FullSyncs != 1 || s.Resumed != 2 {
		t.Errorf("%d full syncs and %d resumed, want 1 and 2", s.FullSyncs, s.Resumed)
	}
}

func TestADivergedMasterDoesNotResume(t *testing.T) {
	a, b := startNode(t, nil), startNode(t, nil)
	b.ReplicaOf(a.endpoint())
	awaitCopy(t, a, b)
	b.ReplicaOf(config.Endpoint{})
	a.write("x")
	b.write("y")
	a.ReplicaOf(b.endpoint())
	awaitCopy(t, b, a)
}

func TestAMemberAcknowledgesOnlyWhatItsFileHas(t *testing.T) {
	master, replica := startNode(t, &testShard{}), startNode(t, &testShard{})
	replica.files.rebased = make(chan struct{})
	master.Lead(replog.NewID())
	replica.Follow(master.addr)
	awaitCopy(t, master, replica)
	first := master.write("1")
	awaitCopy(t, master, replica)
	if p := master.shard.ackedBy("1"); p != -1 {
		t.Fatalf("acknowledged %d without a base file", p)
	}
	replica.files.reach(replica.Log.End())
	master.write("2")
	awaitCopy(t, master, replica)
	close(replica.files.rebased)
	ensure.Eventually(t, "it acknowledges what is written", func() bool { return master.shard.ackedBy("1") == first })
	replica.files.reach(replica.Log.End())
	ensure.Eventually(t, "it acknowledges the rest", func() bool { return master.shard.ackedBy("1") == master.Log.End() })
	if p := master.shard.ackedBy("0"); p != -1 {
		t.Errorf("the discarded incarnation acknowledged %d", p)
	}
}

func TestAMemberTakesAnIDWhereItBegan(t *testing.T) {
	master, replica := startNode(t, &testShard{}), startNode(t, &testShard{})
	old := replog.NewID()
	master.Lead(old)
	replica.Follow(master.addr)
	awaitCopy(t, master, replica)
	replica.Halt()
	master.write("missed")
	master.Lead(replog.NewID())
	master.write("new")
	replica.Follow(master.addr)
	awaitCopy(t, master, replica)
	if got, want := replica.Log.History().Previous, master.Log.History().Previous; got != want || got.ID != old {
		t.Errorf("the old id holds up to %v, want %v", got, want)
	}
}

func TestAFullSyncEndsUnderWritesThatWouldOverflowTheBuffer(t *testing.T) {
	master := startNode(t, nil, "--repl-backlog-size", "16kb", "--client-output-buffer-limit", "replica 8mb 0 0")
	replica := startNode(t, nil)
	replica.loadDelay = 2 * time.Millisecond
	master.write(strings.Repeat("x", 24<<20))
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for value := strings.Repeat("y", 32<<10); pulse.Sleep(ctx, time.Millisecond) == nil; {
			if !master.Admission.State().WritesPaused() {
				master.write(value)
			}
		}
	})
	replica.ReplicaOf(master.endpoint())
	ensure.Eventually(t, "the link is up", func() bool { return replica.Status().Master.Up })
	stop()
	writer.Wait()
	awaitCopy(t, master, replica)
}

func TestAReplicaThatReadsNothingIsDropped(t *testing.T) {
	master := startNode(t, nil, "--repl-backlog-size", "16kb", "--client-output-buffer-limit", "replica 1mb 0 0")
	conn, err := net.Dial("tcp", master.addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = conn.Write([]byte("PSYNC ? -1\r\n"))
	ensure.Eventually(t, "it is attached", func() bool { return len(master.Status().Replicas) == 1 })
	ensure.Eventually(t, "it is dropped", func() bool {
		master.write(strings.Repeat("x", 256<<10))
		return len(master.Status().Replicas) == 0
	})
	ensure.Eventually(t, "its buffer is freed", func() bool { return master.Log.Memory() < 3<<20 })
}

func TestABrokenTransferLeavesTheOldData(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	replica := startNode(t, nil)
	replica.write("precious")
	replica.ReplicaOf(config.Endpoint{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port})
	for _, snapshot := range []string{"$100\r\nRDBshort", "$EOF:" + replog.NewID() + "\r\nRDBshort", "$-5\r\n"} {
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, "+OK\r\n+OK\r\n+FULLRESYNC "+replog.NewID()+" 0\r\n"+snapshot)
		_ = conn.(*net.TCPConn).CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
		if got := string(replica.contents()); got != "precious" {
			t.Fatalf("after %q the data is %q", snapshot, got)
		}
	}
}
