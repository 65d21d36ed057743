package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shoal/internal/base/pulse"
)

// errCopying is what a condition returns while data is on its way. That takes
// as long as it takes, so it is not counted against the timeout.
var errCopying = errors.New("data is being copied")

// await reads the cluster until a condition returns nil, and every node that is
// up has the topology of which that is true.
func (o *Operator) await(ctx context.Context, c cluster, condition func(cluster) error) (cluster, error) {
	deadline := time.Now().Add(o.Timeout)
	for pause := pollInterval; ; pause = min(pause*5/4, time.Second/2) {
		next, err := o.resurvey(ctx, c)
		if err == nil {
			c = next
			if err = condition(c); err == nil {
				err = c.agrees()
			}
		}
		switch {
		case err == nil:
			return c, nil
		case errors.Is(err, errCopying):
			deadline = time.Now().Add(o.Timeout)
		case time.Now().After(deadline):
			return c, fmt.Errorf("gave up after %s, since %w", o.Timeout, err)
		}
		if err := pulse.Sleep(ctx, pause); err != nil {
			return c, err
		}
	}
}

// awaitAgreement returns the cluster once every node that is up has its latest topology.
func (o *Operator) awaitAgreement(ctx context.Context, c cluster) (cluster, error) {
	return o.await(ctx, c, func(cluster) error { return nil })
}

func (c cluster) agrees() error {
	for _, node := range c.Nodes() {
		if node.Up() && node.Facts.Version < c.Version {
			return fmt.Errorf("%s has not learnt of the change", node.Address)
		}
	}
	return nil
}

// follows is the condition that a node is an in-sync replica in the shard of another.
func follows(id, peer string) func(cluster) error {
	return func(c cluster) error {
		shard, node := c.find(id)
		switch theirs, _ := c.find(peer); {
		case node == nil:
			return fmt.Errorf("node %s is not in the cluster", id)
		case !node.Up():
			return fmt.Errorf("%s is down", node.Address)
		case shard != theirs:
			return fmt.Errorf("%s has not joined its shard", node.Address)
		case node.InSync && (node.Facts.Linked || node.ID == c.Shards[shard].Master.ID):
			return nil
		case node.Facts.Syncing || node.Facts.Loading:
			return errCopying
		}
		return fmt.Errorf("%s is not in sync with its master", node.Address)
	}
}
