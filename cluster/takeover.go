package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"shoal/cluster/internal/consensus"
	"shoal/cluster/internal/shard"
	"shoal/internal/base/pulse"
	"shoal/internal/topology"
)

// majorityWait is how long a takeover looks for a majority. It spans two elections.
const majorityWait = time.Second

const errDeposed topology.Refusal = "This node has learned that it is no longer a master, and its data may be old. " +
	"The voters work again; see shoal cluster status"

// takeOver commits changes. If no majority answers, it starts a new generation
// of voters to do so.
func (c *Cluster) takeOver(ctx context.Context, changes ...topology.Change) error {
	if err := c.enqueue(ctx, (*consensus.Core).Survey); err != nil {
		return err
	}
	attempt, cancel := context.WithTimeout(ctx, majorityWait)
	defer cancel()
	if err := c.propose(attempt, changes...); !errors.Is(err, consensus.ErrNoMajority) {
		return err
	}
	return c.startGeneration(ctx, changes...)
}

// startGeneration starts a new generation of voters.
func (c *Cluster) startGeneration(ctx context.Context, changes ...topology.Change) error {
	refusal, err := ask(ctx, c, func(core *consensus.Core, now time.Duration) error { return core.TakeOver(now, changes...) })
	return cmp.Or(err, refusal)
}

// takeOverAsMaster gives the cluster voters again if it has lost their majority, and
// returns once this master leads its shard. One that lacks neither has nothing to take.
func (c *Cluster) takeOverAsMaster(ctx context.Context) error {
	if err := c.enqueue(ctx, (*consensus.Core).Survey); err != nil {
		return err
	}
	lost := !c.hearsMajority(ctx)
	if lost {
		if err := ctx.Err(); err != nil { // The wait was cut short, and shows nothing.
			return err
		}
		if err := c.startGeneration(ctx); err != nil {
			return err
		}
	}
	if v := c.View(); !v.Topology.IsMaster(v.Self) {
		return errDeposed
	}
	if err := c.failover.manual(ctx, FailoverTakeover); !lost || !errors.Is(err, shard.ErrNotReplica) {
		return err
	}
	return nil
}

// hearsMajority waits for word that a majority of the voters has been in touch since
// the call. A leader's own word would not do: it may have lost them a moment ago.
func (c *Cluster) hearsMajority(ctx context.Context) bool {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, max(majorityWait, c.settings.Current().ClusterNodeTimeout/2))
	defer cancel()
	for c.View().Leader == "" || c.sinceQuorum()+consensus.TickInterval > time.Since(began) {
		if pulse.Sleep(ctx, consensus.TickInterval) != nil {
			return false
		}
	}
	return true
}
