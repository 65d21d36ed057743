package cluster

import (
	"context"
	"time"

	"shoal/cluster/internal/shard"
	"shoal/internal/pulse"
	"shoal/internal/replication"
)

// pollInterval is how often a goroutine that waits for the machine asks it again.
const pollInterval = 5 * time.Millisecond

// shardHooks is the failover as replication sees it.
type shardHooks struct{ *failover }

func (h shardHooks) Token() string { return h.status.Load().Token.String() }
func (h shardHooks) InSync() bool  { return h.status.Load().InSync }

// Discarding waits until the node is out of the in-sync set, and is on disk as a
// new incarnation. Its master drops it, because it acknowledges nothing meanwhile.
func (h shardHooks) Discarding(ctx context.Context) error {
	for {
		refusal, err := consult(ctx, h.failover, h.machine.Discard)
		if err != nil || refusal == nil {
			return err
		}
		if err := pulse.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

func (h shardHooks) Admit(text string) (_ replication.Link, err error) {
	var token shard.Token
	if text != "" {
		if token, err = shard.ParseToken(text); err != nil {
			return nil, err
		}
	}
	link, err := h.acks.Admit(token)
	if err != nil {
		return nil, err
	}
	return link, nil
}

// FailoverMode says how much CLUSTER FAILOVER may overrule.
type FailoverMode uint8

// The modes of CLUSTER FAILOVER.
const (
	FailoverDefault  = FailoverMode(shard.Orderly)
	FailoverForce    = FailoverMode(shard.Force)
	FailoverTakeover = FailoverMode(shard.Takeover)
)

// manual returns once this node serves as its shard's master, or cannot.
func (f *failover) manual(ctx context.Context, mode FailoverMode) error {
	done := make(chan error, 1)
	err := f.tell(ctx, func() {
		f.operators = append(f.operators, done)
		f.machine.Failover(f.now(), shard.Mode(mode))
	})
	if err != nil {
		return err
	}
	outcome, err := await(ctx, f.c, done)
	if err != nil {
		return err
	}
	return outcome
}

// handOver gives the shard to a replica and leaves the in-sync set, as far as it
// can before ctx ends.
func (f *failover) handOver(ctx context.Context) {
	left := func() bool {
		f.machine.Leave()
		return f.machine.Status().Left
	}
	for {
		if done, _ := consult(ctx, f, left); done {
			return
		}
		if pulse.Sleep(ctx, pollInterval) != nil {
			f.c.log.Warn("Stopping without having left the in-sync set", "reason", "the shard or the voters did not answer in time")
			return
		}
	}
}
