package operator

import (
	"context"
	"fmt"
	"slices"

	"shoal/internal/observe/status"
	"shoal/internal/topology"
)

// CreateSentinel forms one shard that Sentinel clients find by name.
func (o *Operator) CreateSentinel(ctx context.Context, name string, addresses []string) error {
	if err := topology.CheckSentinelName(name); err != nil {
		return fmt.Errorf("--sentinel %q: %w", name, err)
	}
	if len(addresses) < topology.MinSentinelNodes || len(addresses) > topology.MaxNodes {
		return fmt.Errorf("--sentinel takes a name and then %d to %d nodes, so that a majority survives the master; got %d",
			topology.MinSentinelNodes, topology.MaxNodes, len(addresses))
	}
	shards, err := o.arrange(ctx, addresses, 1)
	if err != nil {
		return err
	}
	if master := shards[0][0]; master.known.Sentinel != name && slices.ContainsFunc(master.known.Shards, func(s status.Shard) bool { return len(s.Slots) > 0 }) {
		return taken(master.address, master.known)
	}
	o.say("give the name %s to %s", name, describe(shards[0]))
	for _, f := range shards[0] {
		if o.Dialer.Client(f.address).ConfigGet(ctx, "sentinel-port").Val()["sentinel-port"] == "0" {
			o.Report.Say("%s has no sentinel-port, so clients cannot ask it for the master until it is restarted with one.", f.address)
		}
	}
	if o.DryRun {
		return nil
	}
	if err := o.form(ctx, shards, name); err != nil {
		return err
	}
	if err := o.awaitWritable(ctx, addresses); err != nil {
		return err
	}
	o.Report.Say("%s takes writes. Point Sentinel clients at each node's sentinel-port, with the master name %s.", shards[0][0].address, name)
	return nil
}

func (c cluster) oneShard(advice string) error {
	return fmt.Errorf("the cluster has the Sentinel name %s, and so only one shard: %s", c.Sentinel, advice)
}

// keepsSentinelMajority refuses to shrink a group until it cannot fail over. A node
// that is down may always go.
func (c cluster) keepsSentinelMajority(leaving *status.Node, force bool) error {
	if c.Sentinel != "" && leaving.Up() && c.size() <= topology.MinSentinelNodes && !force {
		return fmt.Errorf("without %s, %s would have fewer than %d nodes, and no majority might survive its master: add a node first, or add --force",
			leaving.Address, c.Sentinel, topology.MinSentinelNodes)
	}
	return nil
}

// handOver relieves the master of the only shard that there can be.
func (o *Operator) handOver(ctx context.Context, c cluster, shard *status.Shard, force bool) (_ cluster, err error) {
	successor := bestSuccessor(shard)
	if successor == nil {
		return c, fmt.Errorf("%s has no replica in sync to hand over to", shard.Master.Address)
	}
	// The shard ends with as many replicas as if the successor left.
	if err := o.canSpare(ctx, shard, successor, force); err != nil {
		return c, err
	}
	if o.say("make %s the master in place of %s", successor.Address, shard.Master.Address); o.DryRun {
		return c, nil
	}
	if c, err = o.promote(ctx, c, successor, byHandover); err != nil {
		return c, err
	}
	// The old master closes its connections, and must not pass for dead meanwhile.
	return o.await(ctx, c, follows(shard.Master.ID, successor.ID))
}
