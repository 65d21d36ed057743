package replication

import (
	"sync"
	"testing"
	"time"

	"shoal/internal/base/ensure"
	"shoal/internal/replication/replog"
)

func TestAReplicaWithoutRoomQueuesNoMore(t *testing.T) {
	master, replica := startShard(t)
	replica.slowness = make(chan struct{})
	awaitLogged(t, master, master.write("slow"))
	logged := replica.Log.End()
	replica.full.Store(true)
	master.write("more")
	ensure.Eventually(t, "it hurries its queue", replica.Log.Overdue)
	if replica.Log.End() != logged {
		t.Error("it queued a write that it has no room for")
	}
	close(replica.slowness)
	awaitCopy(t, master, replica)
}

func TestAPromotionAbandonsTheSnapshotsThatDelayIt(t *testing.T) {
	master, replica := startShard(t)
	replica.slowness = make(chan struct{})
	awaitLogged(t, master, master.write("slow"))
	var promotion sync.WaitGroup
	promotion.Go(func() { replica.Lead(replog.NewID()) })
	ensure.Eventually(t, "it abandons them", func() bool { return replica.abandons.Load() > 0 })
	close(replica.slowness)
	ensure.Eventually(t, "it leads", replica.isLeading)
	promotion.Wait()
}

func TestFilesWithARecordThatFailedAreReplacedEvenByAStop(t *testing.T) {
	master, replica := startShard(t)
	release := replica.read(t)
	awaitLogged(t, master, master.write("fails"))
	replica.Halt()
	files := &replica.files
	discards, rebases := files.discards.Load(), files.rebases.Load()
	files.stuck.Store(true)
	release()
	ensure.Eventually(t, "it tries again to discard them", func() bool { return files.discards.Load() > discards+2 })
	if files.rebases.Load() != rebases || !replica.base.missing.Load() {
		t.Error("it goes on with the files that hold the record")
	}
	files.stuck.Store(false)
	if replica.Close(); files.rebases.Load() == rebases {
		t.Error("it stopped without replacing them")
	}
}

func TestAReplicaWithoutFilesShowsLifeOnlyAsItsLogMoves(t *testing.T) {
	e := startNode(t, nil).Replicator
	a := acker{link: &upstream{follower: &follower{replicator: e}}}
	if !a.newlineIsDue() || a.newlineIsDue() {
		t.Error("a log that stands still is not told just once")
	}
	if a.end++; !a.newlineIsDue() {
		t.Error("a log that has moved is not told")
	}
	if a.aliveAt = time.Now().Add(-e.settings().ReplTimeout / 4); !a.newlineIsDue() {
		t.Error("it lets the link time out")
	}
}
