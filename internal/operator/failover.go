package operator

import (
	"cmp"
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"shoal/internal/observe/status"
	"shoal/internal/wire/remote"
)

// Failover makes the node at address the master of its shard or, with stepDown,
// has it hand over to a replica. Each names a result, so that a second run does
// not undo the first.
func (o *Operator) Failover(ctx context.Context, address string, stepDown bool) error {
	c, node, err := o.open(ctx, address)
	if err != nil {
		return err
	}
	shard, _ := c.Find(node.ID)
	master, successor := &shard.Master, node
	switch {
	case stepDown && node != master:
		o.Report.Say("%s is already a replica, of %s.", address, master.Address)
		return o.awaitInSync(ctx, c, node)
	case !stepDown && node == master:
		o.Report.Say("%s is already the master. To replace it, name one of its replicas, or add --step-down.", address)
		return o.awaitInSync(ctx, c, node)
	case stepDown:
		if successor = bestSuccessor(shard); successor == nil {
			return fmt.Errorf("%s has no replica in sync to hand over to", address)
		}
	}
	if err := c.needsMajority(); err != nil {
		return err
	}
	if !master.Up() && !successor.InSync {
		return fmt.Errorf("the master %s is down and %s is not in sync, so writes would be lost: bring the master back, or see remove-node --force",
			master.Address, successor.Address)
	}
	o.say("make %s the master in place of %s", successor.Address, master.Address)
	if o.DryRun {
		return nil
	}
	mode := inSyncOnly
	if master.Up() {
		mode = byHandover
		if c, err = o.await(ctx, c, follows(successor.ID, master.ID)); err != nil {
			return err
		}
	}
	if c, err = o.promote(ctx, c, successor, mode); err != nil {
		return err
	}
	if err := o.awaitInSync(ctx, c, successor); err != nil {
		return err
	}
	o.Report.Say("%s is the master.", successor.Address)
	return nil
}

// bestSuccessor returns the replica in sync with the best priority that lags least, or nil.
func bestSuccessor(shard *status.Shard) (best *status.Node) {
	for i := range shard.Replicas {
		if r := &shard.Replicas[i]; r.Up() && r.InSync && (best == nil || outranks(r.Facts, best.Facts)) {
			best = r
		}
	}
	return best
}

func outranks(a, b *status.Facts) bool {
	return cmp.Or(a.Priority.Compare(b.Priority), cmp.Compare(a.Offset, b.Offset)) > 0
}

// A promotion is how much CLUSTER FAILOVER does without.
type promotion string

const (
	byHandover promotion = ""
	// inSyncOnly does without the master, if the replica is in the in-sync set as it commits.
	inSyncOnly promotion = "IN-SYNC"
	byForce    promotion = "FORCE"
)

// promote makes a replica the master.
func (o *Operator) promote(ctx context.Context, c cluster, successor *status.Node, mode promotion) (cluster, error) {
	command := []any{"CLUSTER", "FAILOVER"}
	if mode != byHandover {
		command = append(command, string(mode))
	}
	leads := func(c cluster) error {
		if shard, node := c.Find(successor.ID); node == nil || node != &shard.Master {
			return fmt.Errorf("%s is not the master", successor.Address)
		}
		return nil
	}
	if refusal := o.Dialer.Client(successor.Address).Do(ctx, command...).Err(); refusal != nil {
		// It may have been promoted meanwhile, by the cluster or an earlier run.
		if now, err := o.resurvey(ctx, c); err != nil || leads(now) != nil {
			if mode == inSyncOnly && redis.HasErrorPrefix(refusal, "syntax error") {
				return c, fmt.Errorf("%s runs a release that cannot make sure that it is still in sync: "+
					"let the cluster fail over by itself, or send it CLUSTER FAILOVER FORCE", successor.Address)
			}
			return c, remote.Explain(successor.Address, refusal)
		}
	}
	return o.await(ctx, c, leads)
}

// awaitInSync waits until the live nodes of a node's shard are in sync.
func (o *Operator) awaitInSync(ctx context.Context, c cluster, of *status.Node) error {
	if o.DryRun {
		return nil
	}
	_, err := o.await(ctx, c, func(c cluster) error {
		for shard, node := range c.Nodes() {
			if own, _ := c.Find(of.ID); shard == own && node.Up() && shard.Master.Up() {
				if err := follows(node.ID, of.ID)(c); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return err
}
