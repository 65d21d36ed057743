package operator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"shoal/internal/observe/status"
	"shoal/internal/operator/plan"
	"shoal/internal/topology"
)

// founder is a node of a cluster that is being created.
type founder struct {
	address string
	node    *status.Node
	// known is its cluster as it stands.
	known cluster
}

// Create forms a cluster of empty nodes. Nodes left over become further replicas.
func (o *Operator) Create(ctx context.Context, addresses []string, replicas int) error {
	switch {
	case replicas < 0:
		return fmt.Errorf("--replicas must be 0 or more, not %d", replicas)
	case replicas >= len(addresses):
		return fmt.Errorf("--replicas %d needs more than the %d nodes given", replicas, len(addresses))
	case len(addresses) > topology.MaxNodes:
		return fmt.Errorf("a cluster has at most %d nodes", topology.MaxNodes)
	}
	shards, err := o.arrange(ctx, addresses, len(addresses)/(1+replicas))
	if err != nil {
		return err
	}
	if first := shards[0][0]; first.known.Sentinel != "" {
		return fmt.Errorf("%s has the Sentinel name %s: add --sentinel, or free each node with CLUSTER RESET", first.address, first.known.Sentinel)
	}
	for i, shard := range shards {
		o.say("give slots %s to %s", plan.Share(i, len(shards)), describe(shard))
	}
	if o.DryRun {
		return nil
	}
	if err := o.form(ctx, shards, ""); err != nil {
		return err
	}
	if err := o.awaitWritable(ctx, addresses); err != nil {
		return err
	}
	o.Report.Say("The cluster takes writes. Point any cluster client at %s.", addresses[0])
	return nil
}

func describe(shard []founder) string {
	names := make([]string, len(shard))
	for i, f := range shard {
		if names[i] = f.address; f.node.Zone != "" {
			names[i] += fmt.Sprintf(" (zone %q)", f.node.Zone)
		}
	}
	if len(names) == 1 {
		return names[0]
	}
	return names[0] + ", followed by " + strings.Join(names[1:], " and ")
}

// arrange checks the nodes and groups them into shards, each with its master first.
func (o *Operator) arrange(ctx context.Context, addresses []string, masters int) ([][]founder, error) {
	founders, sites := make([]founder, len(addresses)), make([]plan.Site, len(addresses))
	given := map[string]string{}
	for i, address := range addresses {
		c, node, err := o.open(ctx, address)
		if err != nil {
			return nil, err
		}
		if twin, twice := given[node.ID]; twice {
			return nil, fmt.Errorf("%s and %s are the same node: name each node once", twin, address)
		}
		// Not the node's own word, which changes when it meets another.
		host, err := resolve(ctx, address)
		if err != nil {
			return nil, err
		}
		given[node.ID], founders[i], sites[i] = address, founder{address, node, c}, plan.Site{Zone: node.Zone, Host: host}
	}
	if err := o.requireAsClosed(ctx, addresses, addresses); err != nil {
		return nil, err
	}
	shards := make([][]founder, masters)
	for i, group := range plan.Place(sites, masters) {
		for rank, index := range group {
			var share topology.SlotSet
			if rank == 0 {
				share = topology.SlotSet{plan.Share(i, masters)}
			}
			if err := founders[index].fits(given, share, founders[group[0]].node.ID); err != nil {
				return nil, err
			}
			shards[i] = append(shards[i], founders[index])
		}
	}
	return shards, nil
}

// fits accepts an empty node, and one that an earlier run has taken part of the
// way to its share or its master.
func (f founder) fits(given map[string]string, share topology.SlotSet, master string) error {
	if f.known.size() == 1 && f.node.Facts.Keys > 0 {
		return holdsKeys(f.address, f.node)
	}
	shard, _ := f.known.Find(f.node.ID)
	fits := shard.Master.ID == master && shard.Master.ID != f.node.ID ||
		shard.Master.ID == f.node.ID && (len(shard.Slots) == 0 && f.node.Facts.Keys == 0 || len(share) > 0 && slices.Equal(shard.Slots, share))
	for _, node := range f.known.Nodes() {
		fits = fits && given[node.ID] != ""
	}
	if !fits {
		return taken(f.address, f.known)
	}
	return nil
}

func holdsKeys(address string, node *status.Node) error {
	return fmt.Errorf("%s holds keys (%d), and only an empty node can join: use another node. "+
		"Its keys may be the only copy, so back them up before you empty it. If it was in a cluster and has lost its nodes.conf, "+
		"\"A lost cluster-config-file\" in docs/topology.md brings it back with them", address, node.Facts.Keys)
}

func taken(address string, c cluster) error {
	if c.size() == 1 {
		return fmt.Errorf("%s already has slots of its own: use another node, or free it with CLUSTER RESET", address)
	}
	return fmt.Errorf("%s already belongs to a cluster of %d nodes: use another node, or take it out with remove-node", address, c.size())
}

// form joins the nodes. Slots come last, so that no client can write before the
// replicas follow. sentinel is the Sentinel name, if any.
func (o *Operator) form(ctx context.Context, shards [][]founder, sentinel string) error {
	all := slices.Concat(shards...)
	for _, f := range all[1:] {
		if err := o.meet(ctx, f.address, all[0].address); err != nil {
			return err
		}
	}
	for _, f := range all {
		if err := o.awaitKnown(ctx, f.address, all[len(all)-1].node.ID, all[0].node.ID); err != nil {
			return err
		}
	}
	for _, shard := range shards {
		for _, replica := range shard[1:] {
			if err := o.replicate(ctx, replica.address, shard[0].node); err != nil {
				return err
			}
		}
	}
	if sentinel != "" {
		if err := o.insist(ctx, all[0].address, "take the Sentinel name", "CLUSTER", "SET-SENTINEL-NAME", sentinel); err != nil {
			return err
		}
	}
	for i, shard := range shards {
		command := withRanges(topology.SlotSet{plan.Share(i, len(shards))}, "CLUSTER", "ADDSLOTSRANGE")
		if err := o.insist(ctx, shard[0].address, "take its slots", command...); err != nil {
			return err
		}
	}
	c, err := o.survey(ctx, all[0].address)
	if err == nil {
		_, err = o.await(ctx, c, hasItsVoters)
	}
	return err
}
