package operator

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/remote"
	"shoal/internal/status"
)

const (
	// Clients have moved on when a node has redirected none for calmTime, which
	// is longer than they pause between two reloads of the slot map.
	calmTime   = 500 * time.Millisecond
	mostLinger = 10 * time.Second
)

// forget removes a node from the topology, which also takes its vote.
func (o *Operator) forget(ctx context.Context, c cluster, id string) error {
	shard, node := c.Find(id)
	if node == nil {
		return nil
	}
	isReplica := node != &shard.Master
	if isReplica && len(shard.Slots) > 0 && len(shard.Replicas) == 1 && node.Up() {
		o.say("leave %s without a replica", shard.Master.Address)
	}
	if o.say("forget %s (%s) on every node", node.Address, id); o.DryRun {
		return nil
	}
	// A node forgets neither itself nor its master.
	c.seed = ""
	for theirs, other := range c.Nodes() {
		if other.Up() && other != node && theirs.Master.ID != id {
			c.seed = other.Address
		}
	}
	if c.seed == "" {
		return fmt.Errorf("no other master is up to forget %s: remove its replicas first", node.Address)
	}
	// The node may be stopped as soon as this returns, so let its clients learn the new slot map.
	if node.Up() {
		o.linger(ctx, node.Address)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// Once forgotten, the node no longer leads to the cluster, so an interrupt waits for these steps.
	last := context.WithoutCancel(ctx)
	if err := o.insist(last, c.seed, "forget "+node.Address, "CLUSTER", "FORGET", id); err != nil {
		return err
	}
	if node.Up() {
		if err := o.release(last, node, isReplica); err != nil {
			return err
		}
	}
	node.Failed = true // it must not be asked about the cluster
	if _, err := o.await(last, c, isWithout(id)); err != nil {
		return err
	}
	if node.Facts == nil {
		o.Report.Say("%s has left the cluster.", node.Address)
		return nil
	}
	o.Report.Say("%s has left the cluster, and can be stopped.", node.Address)
	return nil
}

func isWithout(id string) func(cluster) error {
	return func(c cluster) error {
		if _, node := c.find(id); node != nil {
			return fmt.Errorf("%s still lists %s", c.seed, node.Address)
		}
		return hasItsVoters(c)
	}
}

// release waits until a node knows that it is out, and deletes a replica's copy
// so that it can be added again.
func (o *Operator) release(ctx context.Context, node *status.Node, isReplica bool) error {
	ctx, cancel := o.bounded(ctx)
	defer cancel()
	return o.Dialer.Await(ctx, node.Address, "leave", func(client *redis.Client) error {
		if err := expectField(client.ClusterInfo(ctx), "cluster_known_nodes", "1"); err != nil || !isReplica {
			return err
		}
		return client.FlushAllAsync(ctx).Err()
	})
}

// linger waits until a node has stopped redirecting clients.
func (o *Operator) linger(ctx context.Context, address string) {
	ctx, cancel := context.WithTimeout(ctx, mostLinger)
	defer cancel()
	redirects := func() string {
		return remote.Info(o.Dialer.Client(address).Info(ctx, "errorstats").Val()).Field("errorstat_MOVED")
	}
	for before := redirects(); remote.Pause(ctx, calmTime) == nil; {
		now := redirects()
		if now == before {
			return
		}
		before = now
	}
}
