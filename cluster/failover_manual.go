package cluster

import (
	"context"

	"shoal/cluster/internal/shard"
	"shoal/internal/base/pulse"
)

// hasOtherCopy reports whether another member of the node's set answers, within a lease.
// The topology cannot tell: it learns of a death late, and without a majority never.
func (f *failover) hasOtherCopy(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, f.c.settings.Current().ClusterNodeTimeout/4)
	defer cancel()
	for !f.status.Load().Spare {
		if pulse.Sleep(ctx, pollInterval) != nil {
			return false
		}
	}
	return true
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
