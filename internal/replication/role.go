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
func (e *Replicator) publishRole(as role) {
	e.Admission.SetRole(as != asMaster, as == asStaleReplica)
}

// Halt, Follow and Lead change the role that Status reports before anything else.
// None waits for a disk, or for a reader that can be ended.

// Follow makes the node a replica of the master at addr, and keeps trying until
// its role is changed again. It does nothing if that is its master already.
func (e *Replicator) Follow(addr string) {
	e.switching.Lock()
	defer e.switching.Unlock()
	if f := e.following(); f == nil || f.addr != addr {
		e.follow(addr, nil)
	}
}

func (e *Replicator) follow(addr string, takeover chan<- error) {
	e.stepDown(addr)
	if e.ctx.Err() != nil {
		return
	}
	f := newFollower(e, addr, takeover)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.follower = f
	go f.run(e.writersGone)
}

func (e *Replicator) following() *follower {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.follower
}

// Lead makes the node a master that goes on under a new replication id, once it
// has applied all that it has logged. The old id holds up to the present offset.
// The term begins with a record, so that the master's file names the new id before
// any replica's can. Otherwise it would look like an older copy after a restart.
func (e *Replicator) Lead(id string) {
	e.switching.Lock()
	defer e.switching.Unlock()
	if e.lead(id); e.isLeading() && e.Log.Active() {
		e.Log.Append(pingRecord)
		e.Log.Flush()
	}
}

func (e *Replicator) lead(id string) {
	e.mu.Lock()
	e.master = ""
	e.mu.Unlock()
	e.halt()
	stop := every(snapshotPatience, e.Data.AbandonSnapshots)
	err := e.catchUp(e.ctx)
	if stop(); err != nil || e.ctx.Err() != nil {
		return
	}
	if e.Diverged() {
		e.Logger.Error("becoming a master without a write that failed here; acknowledged writes may be lost")
	}
	e.Log.Branch(id)
	e.holdWritesForFiles()
	e.mu.Lock()
	e.leading, e.incomplete = true, false
	e.aloneSince = time.Now()
	e.mu.Unlock()
	e.checkGoodReplicas()
	e.publishRole(asMaster)
}

func (e *Replicator) isLeading() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.leading
}

// Halt makes the node a replica of nobody. Once it returns, no write begins, and
// nothing more is received or acknowledged. What is logged goes on being applied.
func (e *Replicator) Halt() {
	e.switching.Lock()
	defer e.switching.Unlock()
	e.stepDown("")
}

// stepDown takes the address of the next master, if that is known.
func (e *Replicator) stepDown(master string) {
	e.mu.Lock()
	e.master = cmp.Or(master, e.master, unknownMaster)
	led := e.leading
	e.mu.Unlock()
	e.publishRole(asStaleReplica)
	e.halt()
	if led {
		e.endTerm()
	}
	e.checkGoodReplicas()
}

// endTerm waits a little for the commands that were admitted under the old role.
// One may be a script that never ends, so the rest of the wait is the follower's.
func (e *Replicator) endTerm() {
	e.queue.diverged.Store(false) // as a master's, its data has been the truth
	e.base.mu.Lock()
	e.releaseWrites()
	e.base.mu.Unlock()
	gone := make(chan struct{})
	e.mu.Lock()
	e.writersGone = gone
	e.mu.Unlock()
	e.workers.Go(func() {
		e.Data.Barrier()
		close(gone)
		e.Log.Flush()
	})
	select {
	case <-gone:
	case <-time.After(writersPatience):
	}
}

// halt ends every link.
func (e *Replicator) halt() {
	e.mu.Lock()
	f := e.follower
	e.leading, e.follower = false, nil
	e.dropReplicas(errRoleChanged)
	e.mu.Unlock()
	if f != nil {
		f.stop()
	}
}
