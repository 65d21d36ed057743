package replication

import (
	"cmp"
	"time"
)

const (
	// unknownMaster is what a master that has stepped down reports until it follows another.
	unknownMaster = "?:0"
	// writersPatience bounds the wait for an old master's running commands.
	writersPatience = 250 * time.Millisecond
	// snapshotPatience is how long a promotion lets snapshots hold up the queue. One
	// on a hung disk would do so for ever.
	snapshotPatience = time.Second
)

type role uint8

const (
	asMaster role = iota
	asReplica
	// asStaleReplica has no master, or its link is down.
	asStaleReplica
)

// publishRole is the one place that sets the role which the rest of the node reads,
// in admission.State. A node is published as a replica before it stops leading, and
// as a master only once it leads. So no write is admitted that it would not pass on.
func (repl *Replicator) publishRole(as role) {
	repl.Admission.SetRole(as != asMaster, as == asStaleReplica)
}

// Halt, Follow and Lead change the role that Status reports before anything else.
// None waits for a disk, or for a reader that can be ended.

// Follow makes the node a replica of the master at addr, and keeps trying until
// its role is changed again. It does nothing if that is its master already.
func (repl *Replicator) Follow(addr string) {
	repl.switching.Lock()
	defer repl.switching.Unlock()
	if f := repl.following(); f == nil || f.addr != addr {
		repl.follow(addr, nil)
	}
}

func (repl *Replicator) follow(addr string, takeover chan<- error) {
	repl.stepDown(addr)
	if repl.ctx.Err() != nil {
		return
	}
	f := newFollower(repl, addr, takeover)
	repl.mu.Lock()
	defer repl.mu.Unlock()
	repl.follower = f
	go f.run(repl.writersGone)
}

func (repl *Replicator) following() *follower {
	repl.mu.Lock()
	defer repl.mu.Unlock()
	return repl.follower
}

// Lead makes the node a master that goes on under a new replication id, once it
// has applied all that it has logged. The old id holds up to the present offset.
// The term begins with a record, so that the master's file names the new id before
// any replica's can. Otherwise it would look like an older copy after a restart.
func (repl *Replicator) Lead(id string) {
	repl.switching.Lock()
	defer repl.switching.Unlock()
	if repl.lead(id); repl.isLeading() && repl.Log.Active() {
		repl.Log.Append(pingRecord)
		repl.Log.Flush()
	}
}

func (repl *Replicator) lead(id string) {
	repl.mu.Lock()
	repl.master = ""
	repl.mu.Unlock()
	repl.halt()
	stop := every(snapshotPatience, repl.Data.AbandonSnapshots)
	err := repl.catchUp(repl.ctx)
	if stop(); err != nil || repl.ctx.Err() != nil {
		return
	}
	if repl.Diverged() {
		repl.Logger.Error("becoming a master without a write that failed here; acknowledged writes may be lost")
	}
	repl.Log.Branch(id)
	repl.resumeMarks()
	// Outside a cluster, Redis may have written this history, and those who resume from it
	// need not agree on its database: a former master of Redis's takes that for 0.
	if repl.shard == nil && repl.Log.History().Current.Offset > 0 {
		repl.Log.Restate()
	}
	repl.holdWritesForFiles()
	repl.mu.Lock()
	repl.leading, repl.incomplete = true, false
	repl.aloneSince = time.Now()
	repl.mu.Unlock()
	repl.checkGoodReplicas()
	repl.publishRole(asMaster)
}

func (repl *Replicator) isLeading() bool {
	repl.mu.Lock()
	defer repl.mu.Unlock()
	return repl.leading
}

// Halt makes the node a replica of nobody. Once it returns, no write begins, and
// nothing more is received or acknowledged. What is logged goes on being applied.
func (repl *Replicator) Halt() {
	repl.switching.Lock()
	defer repl.switching.Unlock()
	repl.stepDown("")
}

// stepDown takes the address of the next master, if that is known.
func (repl *Replicator) stepDown(master string) {
	repl.mu.Lock()
	repl.master = cmp.Or(master, repl.master, unknownMaster)
	led := repl.leading
	repl.mu.Unlock()
	repl.publishRole(asStaleReplica)
	repl.halt()
	if led {
		repl.endTerm()
	}
	repl.checkGoodReplicas()
}

// endTerm waits a little for the commands that were admitted under the old role.
// One may be a script that never ends, so the rest of the wait is the follower's.
func (repl *Replicator) endTerm() {
	repl.queue.diverged.Store(false) // as a master's, its data has been the truth
	repl.base.mu.Lock()
	repl.releaseWrites()
	repl.base.mu.Unlock()
	gone := make(chan struct{})
	repl.mu.Lock()
	repl.writersGone = gone
	repl.mu.Unlock()
	repl.workers.Go(func() {
		repl.Data.Barrier()
		close(gone)
		repl.Log.Flush()
	})
	select {
	case <-gone:
	case <-time.After(writersPatience):
	}
}

// halt ends every link.
func (repl *Replicator) halt() {
	repl.mu.Lock()
	f := repl.follower
	repl.leading, repl.follower = false, nil
	repl.dropReplicas(errRoleChanged)
	repl.mu.Unlock()
	if f != nil {
		f.stop()
	}
}
