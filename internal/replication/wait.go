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
func (repl *Replicator) Copies(p replog.Position) Copies {
	_, synced, on := repl.Files.Progress()
	copies := Copies{SyncedHere: on && synced >= p && !repl.base.missing.Load()}
	repl.mu.Lock()
	defer repl.mu.Unlock()
	for _, r := range repl.replicas {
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
func (repl *Replicator) AwaitCopies(ctx context.Context, p replog.Position, wanted Copies) (Copies, error) {
	// A pause holds the offset still. Replicas acknowledge each second anyway.
	if (wanted.Replicas > 0 || wanted.SyncedReplicas > 0) && !repl.Admission.State().WritesPaused() {
		repl.requestAcks()
	}
	for {
		acked := repl.acks.Next()
		var synced <-chan struct{}
		if wanted.SyncedHere {
			synced = repl.Files.Changed()
		}
		if !repl.isLeading() {
			return Copies{}, ErrNotMaster
		}
		if copies := repl.Copies(p); copies.Covers(wanted) || ctx.Err() != nil {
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
func (repl *Replicator) requestAcks() {
	repl.mu.Lock()
	needed := slices.ContainsFunc(repl.replicas, func(r *replica) bool { return r.Token == "" })
	if repl.leading && needed && repl.Log.End() != repl.acksRequested {
		repl.acksRequested = repl.Log.Append(getAckRecord)
	}
	repl.mu.Unlock()
	repl.Log.Flush()
}

// awaitReplicas waits until done, which runs under repl.mu, is true of the replicas.
func (repl *Replicator) awaitReplicas(ctx context.Context, done func([]*replica) bool) error {
	for {
		acked := repl.acks.Next()
		repl.mu.Lock()
		ok := done(repl.replicas)
		repl.mu.Unlock()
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
// to shutdown-timeout to get the last of them. Any master's readers get a moment too.
func (repl *Replicator) Drain() {
	defer repl.drainReaders()
	if repl.shard != nil || !repl.isLeading() {
		return
	}
	repl.Admission.PauseWrites()
	repl.Data.Barrier()
	end := int64(repl.Log.End())
	repl.requestAcks()
	ctx, cancel := context.WithTimeout(repl.ctx, repl.settings().ShutdownTimeout)
	defer cancel()
	if err := repl.awaitReplicas(ctx, func(replicas []*replica) bool {
		return !slices.ContainsFunc(replicas, func(r *replica) bool { return r.online() && !r.Legacy && r.acked.Load() < end })
	}); err != nil {
		repl.Logger.Warn("stopping before every replica has caught up")
	}
}
