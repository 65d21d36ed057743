package cluster

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"shoal/cluster/internal/consensus"
	"shoal/internal/base/pulse"
	"shoal/internal/topology"
)

// ErrNoMajority ends a change that the voters did not decide in time.
var ErrNoMajority = consensus.ErrNoMajority

// catchUpLimit is the longest that a command waits for the latest topology.
const catchUpLimit = 100 * time.Millisecond

// Patience is how long an operator's change may take. It spans a failover.
func (c *Cluster) Patience() time.Duration {
	return max(2*c.settings.Current().ClusterNodeTimeout, 3*time.Second)
}

// propose commits changes, all or none, and returns once this node has applied
// them. A topology.Refusal means that they did not apply; after any other error
// they still may.
func (c *Cluster) propose(ctx context.Context, changes ...topology.Change) error {
	timeout := c.Patience()
	if deadline, ok := ctx.Deadline(); ok {
		timeout = time.Until(deadline)
	}
	done := make(chan error, 1)
	err := c.enqueue(ctx, func(core *consensus.Core, now time.Duration) {
		ticket := consensus.Ticket(rand.Uint64())
		c.agreement.waiting[ticket] = done
		core.ProposeAs(now, timeout, ticket, changes...)
	})
	var outcome error
	if err == nil {
		outcome, err = await(ctx, c, done)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return consensus.ErrNoMajority
	}
	return cmp.Or(err, outcome)
}

// Propose is Commit for changes that give no node another role. With none, it returns once this node has caught up.
func (c *Cluster) Propose(ctx context.Context, changes ...topology.Change) error {
	ctx, cancel := context.WithTimeout(ctx, c.Patience())
	defer cancel()
	return c.propose(ctx, changes...)
}

// submit proposes changes without waiting. They may be lost.
func (c *Cluster) submit(changes ...topology.Change) {
	timeout := c.settings.Current().ClusterNodeTimeout
	select {
	case c.agreement.inputs <- func(core *consensus.Core, now time.Duration) { core.Propose(now, timeout, changes...) }:
	default:
	}
}

// CatchUp waits, briefly, until this node has every change that was committed
// before the call. Without a leader it returns at once.
func (c *Cluster) CatchUp(ctx context.Context) {
	if c.View().Leader == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	_ = c.propose(ctx)
}

// Commit makes an operator's changes, all or none, and returns once this node
// has applied them. A topology.Refusal means that they did not apply; after any
// other error they still may.
func (c *Cluster) Commit(ctx context.Context, changes ...topology.Change) error {
	ctx, cancel := context.WithTimeout(ctx, c.Patience())
	defer cancel()
	err := c.propose(ctx, changes...)
	for errors.Is(err, topology.ErrLeftover) && pulse.Sleep(ctx, consensus.TickInterval) == nil {
		err = c.propose(ctx, changes...)
	}
	if err != nil {
		return err
	}
	c.awaitRole(ctx)
	return nil
}

// awaitRole waits until replication has taken up the role that the topology
// gives this node.
func (c *Cluster) awaitRole(ctx context.Context) {
	for {
		changed, v := c.control.Changed(), c.View()
		if c.control.State().Replica != v.Topology.IsMaster(v.Self) {
			return
		}
		if _, err := await(ctx, c, changed); err != nil {
			return
		}
	}
}
