package replication

import (
	"context"
	"errors"
	"slices"

	"shoal/internal/replication/replog"
)

// ErrNotMaster ends a wait on a node that has stopped being a master.
var ErrNotMaster = errors.New("this node is no longer a master")

// Copies says who has the log up to some position.
type Copies struct {
	// Replicas counts those that have acknowledged it.
	Replicas int
	// SyncedHere says that this node's append-only file has synced it, and
	// SyncedReplicas counts the replicas whose files have.
	SyncedHere     bool
	SyncedReplicas int
}

// Covers reports whether c is at least wanted in every way.
func (c Copies) Covers(wanted Copies) bool {
	return c.Replicas >= wanted.Replicas && c.SyncedReplicas >= wanted.SyncedReplicas && (c.SyncedHere || !wanted.SyncedHere)
}

// Copies returns who has the log up to p.
func (e *Replicator) Copies(p replog.Position) Copies {
	_, synced, on := e.Files.Progress()
	copies := Copies{SyncedHere: on && synced >= p && !e.base.missing.Load()}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range e.replicas {
		if r.acked.Load() >= int64(p) {
			copies.Replicas++
		}
		if r.synced.Load() >= int64(p) {
			copies.SyncedReplicas++
		}
	}
	return copies
}

// AwaitCopies waits until enough have the log up to p, or until ctx ends, and
// returns who has it then.
func (e *Replicator) AwaitCopies(ctx context.Context, p replog.Position, wanted Copies) (Copies, error) {
	// A pause holds the offset still. Replicas acknowledge each second anyway.
	if (wanted.Replicas > 0 || wanted.SyncedReplicas > 0) && !e.Admission.State().WritesPaused() {
		e.requestAcks()
	}
	for {
		acked := e.acks.Next()
		var synced <-chan struct{}
		if wanted.SyncedHere {
			synced = e.Files.Changed()
		}
		if !e.isLeading() {
			return Copies{}, ErrNotMaster
		}
		if copies := e.Copies(p); copies.Covers(wanted) || ctx.Err() != nil {
			return copies, nil
		}
		select {
		case <-acked:
		case <-synced:
		case <-ctx.Done():
		}
	}
}

// requestAcks asks the replicas that do not acknowledge every write to do so now.
func (e *Replicator) requestAcks() {
	e.mu.Lock()
	needed := slices.ContainsFunc(e.replicas, func(r *replica) bool { return r.Token == "" })
	if e.leading && needed && e.Log.End() != e.acksRequested {
		e.acksRequested = e.Log.Append(getAckRecord)
	}
	e.mu.Unlock()
	e.Log.Flush()
}

// awaitReplicas waits until done, which runs under e.mu, is true of the replicas.
func (e *Replicator) awaitReplicas(ctx context.Context, done func([]*replica) bool) error {
	for {
		acked := e.acks.Next()
		e.mu.Lock()
		ok := done(e.replicas)
		e.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-acked:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Drain stops a standalone master's writes for good, and gives its replicas up
// to shutdown-timeout to get the last of them.
func (e *Replicator) Drain() {
	if e.shard != nil || !e.isLeading() {
		return
	}
	e.Admission.PauseWrites()
	e.Data.Barrier()
	end := int64(e.Log.End())
	e.requestAcks()
	ctx, cancel := context.WithTimeout(e.ctx, e.settings().ShutdownTimeout)
	defer cancel()
	if err := e.awaitReplicas(ctx, func(replicas []*replica) bool {
		return !slices.ContainsFunc(replicas, func(r *replica) bool { return r.online() && !r.Legacy && r.acked.Load() < end })
	}); err != nil {
		e.Logger.Warn("stopping before every replica has caught up")
	}
}
