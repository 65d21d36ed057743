package replcmd

import (
	"context"
	"errors"
	"math"

	"shoal/internal/engine"
	"shoal/internal/replication"
	"shoal/internal/wire/resp"
)

func waitingSpec(name string, arity int, summary string, run func(*engine.Call) error) *engine.Spec {
	return &engine.Spec{
		Name: name, Arity: arity, Flags: engine.Blocking | engine.OffLoop, Group: engine.Generic,
		Categories: engine.ConnectionCategory, Tips: []string{"request_policy:all_shards", "response_policy:agg_min"},
		Summary: summary, Run: run,
	}
}

func (f family) waitSpec() *engine.Spec {
	return waitingSpec("WAIT", 3, "Waits until replicas have the connection's writes.", func(c *engine.Call) error {
		if c.State().Replica {
			return engine.Error("ERR WAIT cannot be used with replica instances. Please also note that if a replica is " +
				"configured to be writable (which is not the default) writes to replicas are just local and are not propagated.")
		}
		replicas, err := c.Int(1)
		if err != nil {
			return err
		}
		copies, err := f.await(c, replication.Copies{Replicas: int(replicas)})
		if err != nil {
			return err
		}
		c.Reply.Count(copies.Replicas)
		return nil
	})
}

func (f family) waitAOFSpec() *engine.Spec {
	return waitingSpec("WAITAOF", 4, "Waits until append-only files have synced the connection's writes.", func(c *engine.Call) error {
		local, err := c.Int(1)
		if err != nil {
			return err
		}
		if local != 0 && local != 1 {
			return engine.Error("ERR value is out of range, value must between 0 and 1")
		}
		replicas, err := c.Int(2)
		switch {
		case err != nil || replicas < 0:
			return engine.Error("ERR value is out of range, must be positive")
		case c.State().Replica:
			return engine.Error("ERR WAITAOF cannot be used with replica instances. " +
				"Please also note that writes to replicas are just local and are not propagated.")
		case local == 1 && !c.Settings.AppendOnly:
			return engine.Error("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.")
		}
		copies, err := f.await(c, replication.Copies{SyncedHere: local == 1, SyncedReplicas: int(replicas)})
		if err != nil {
			return err
		}
		c.Reply.Array(2)
		c.Reply.Flag(copies.SyncedHere)
		c.Reply.Count(copies.SyncedReplicas)
		return nil
	})
}

// await waits for copies of the client's writes, for the milliseconds that the
// last argument gives. It does not wait inside a transaction.
func (f family) await(c *engine.Call, wanted replication.Copies) (replication.Copies, error) {
	millis, ok := resp.ParseInt(c.Args[len(c.Args)-1])
	switch {
	case !ok:
		return replication.Copies{}, engine.Error("ERR timeout is not an integer or out of range")
	case millis < 0:
		return replication.Copies{}, engine.Error("ERR timeout is negative")
	case millis > math.MaxInt64-c.Keys.Now:
		return replication.Copies{}, engine.Error("ERR timeout is out of range")
	}
	if c.Client.Shared { // A proxy has sent the writes by other connections.
		c.Client.LastWrite = f.replicator.Log.End()
	}
	if copies := f.replicator.Copies(c.Client.LastWrite); copies.Covers(wanted) || c.InTransaction() {
		return copies, nil
	}
	ctx := c.Context()
	if millis > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration(millis))
		defer cancel()
	}
	copies, err := f.replicator.AwaitCopies(ctx, c.Client.LastWrite, wanted)
	if errors.Is(err, replication.ErrNotMaster) {
		return copies, engine.Error("UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)")
	}
	if unblocked, ok := errors.AsType[engine.Error](context.Cause(ctx)); ok {
		return copies, unblocked
	}
	return copies, err
}
