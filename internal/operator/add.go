package operator

import (
	"context"
	"fmt"
	"slices"

	"shoal/internal/observe/status"
	"shoal/internal/operator/plan"
	"shoal/internal/topology"
)

// Role is what a new node becomes. The zero value is a master with its share of the slots.
type Role struct {
	// Empty makes it a master without slots.
	Empty bool
	// Replica makes it a replica in the shard that needs one most.
	Replica bool
	// ReplicaOf makes it a replica in the shard of this node, an address or id.
	ReplicaOf string
}

// AddNode joins the node at address to the cluster of another.
func (o *Operator) AddNode(ctx context.Context, address, existing string, role Role) error {
	own, node, err := o.open(ctx, address)
	if err != nil {
		return err
	}
	c, host, err := o.open(ctx, existing)
	if err != nil {
		return err
	}
	if node.ID == host.ID {
		return fmt.Errorf("%s and %s are the same node: name the new node, then one of the cluster", address, existing)
	}
	if _, member := c.find(node.ID); member == nil {
		switch {
		case own.size() == 1 && node.Facts.Keys > 0:
			return holdsKeys(address, node)
		case own.size() > 1 || own.hasSlots():
			return taken(address, own)
		}
		members := []string{existing}
		for _, member := range c.Nodes() {
			if member.Up() {
				members = append(members, member.Address)
			}
		}
		if err := o.requireAsClosed(ctx, []string{address}, members); err != nil {
			return err
		}
	}
	if !c.hasSlots() {
		return noSlots(existing)
	}
	if c.Sentinel != "" && !role.Replica && role.ReplicaOf == "" {
		return c.oneShard("add the node with --replica")
	}
	if err := c.needsMajority(); err != nil {
		return err
	}
	newcomer := *node
	if newcomer.Address = address; own.size() == 1 {
		if newcomer.Host, err = resolve(ctx, address); err != nil {
			return err
		}
	}
	if role.Replica || role.ReplicaOf != "" {
		return o.addReplica(ctx, c, &newcomer, role.ReplicaOf)
	}
	return o.addMaster(ctx, c, &newcomer, role.Empty)
}

// join makes nodes masters without slots, unless they are members already. In a
// dry run it returns the cluster as it would be.
func (o *Operator) join(ctx context.Context, c cluster, nodes ...*status.Node) (cluster, error) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node *status.Node) bool { _, member := c.find(node.ID); return member != nil })
	for _, node := range nodes {
		if o.say("join %s to the cluster", node.Address); o.DryRun {
			c.Shards = append(c.Shards, status.Shard{Master: *node, Slots: topology.SlotSet{}})
		}
	}
	if o.DryRun || len(nodes) == 0 {
		return c, nil
	}
	i := slices.IndexFunc(c.Shards, func(s status.Shard) bool { return s.Master.Up() })
	if i < 0 {
		return c, masterDown(&c.Shards[0].Master)
	}
	// The seed's name may mean another host to the new node, as localhost does.
	host := &c.Shards[i].Master
	for _, node := range nodes {
		if err := o.meet(ctx, node.Address, host.Address); err != nil {
			return c, err
		}
	}
	for _, node := range nodes {
		if err := o.awaitKnown(ctx, node.Address, host.ID); err != nil {
			return c, err
		}
	}
	return o.await(ctx, c, func(c cluster) error {
		for _, node := range nodes {
			if _, member := c.find(node.ID); member == nil || !member.Up() {
				return fmt.Errorf("the cluster does not hear %s", node.Address)
			}
		}
		return hasItsVoters(c)
	})
}

func (o *Operator) addMaster(ctx context.Context, c cluster, node *status.Node, empty bool) (err error) {
	if shard, member := c.Find(node.ID); member != nil && member != &shard.Master {
		return fmt.Errorf("%s is already in the cluster, as a replica of %s", node.Address, shard.Master.Address)
	}
	if !empty {
		for _, i := range c.serving(plan.Nobody) {
			if master := &c.Shards[i].Master; !master.Up() {
				return masterDown(master)
			}
		}
		if c, err = o.awaitOpenMoves(ctx, c); err != nil {
			return err
		}
	}
	if c, err = o.join(ctx, c, node); err != nil {
		return err
	}
	if shard, _ := c.find(node.ID); !empty {
		if c, err = o.transfer(ctx, c, c.owners().Fill(len(c.Shards), shard)); err != nil {
			return err
		}
	}
	if shard, _ := c.Find(node.ID); shard != nil && !o.DryRun {
		o.Report.Say("%s is a master with %d slots.", node.Address, shard.Slots.Len())
	}
	return nil
}

func (o *Operator) addReplica(ctx context.Context, c cluster, node *status.Node, of string) (err error) {
	own, member := c.find(node.ID)
	isReplica := member != nil && member != &c.Shards[own].Master
	if member != nil && !isReplica && len(c.Shards[own].Slots) > 0 {
		return fmt.Errorf("%s is already in the cluster, as a master with slots: take it out with remove-node first", node.Address)
	}
	shard := own
	switch {
	case of != "":
		if shard, _, err = o.member(ctx, c, of); err == nil && shard == own && !isReplica {
			err = fmt.Errorf("%s cannot be its own replica", node.Address)
		}
	case !isReplica:
		shard, err = c.neediest(site(node), own)
	}
	if err != nil {
		return err
	}
	master := &c.Shards[shard].Master
	if !master.Up() {
		return masterDown(master)
	}
	if isReplica && shard != own && len(c.Shards[own].Slots) > 0 && !c.Shards[own].Master.Up() {
		return fmt.Errorf("the master %s is down, so %s may hold the last copy of slots %s: deal with the master first",
			c.Shards[own].Master.Address, node.Address, spell(c.Shards[own].Slots))
	}
	if c, err = o.join(ctx, c, node); err != nil {
		return err
	}
	if shard != own {
		if _, err = o.follow(ctx, c, node, master); err != nil || o.DryRun {
			return err
		}
	} else if _, err = o.await(ctx, c, follows(node.ID, master.ID)); err != nil {
		return err
	}
	o.Report.Say("%s is an in-sync replica of %s.", node.Address, master.Address)
	return nil
}

// neediest returns the shard with slots, but for one, that gains most from a replica.
func (c cluster) neediest(replica plan.Site, except int) (int, error) {
	shards := slices.DeleteFunc(c.serving(except), func(i int) bool { return !c.Shards[i].Master.Up() })
	if len(shards) == 0 {
		return 0, fmt.Errorf("no master with slots is up in the cluster of %s", c.seed)
	}
	sites := make([][]plan.Site, len(shards))
	for i, shard := range shards {
		for node := range c.Shards[shard].Nodes() {
			if node.Up() {
				sites[i] = append(sites[i], site(node))
			}
		}
	}
	return shards[plan.Neediest(sites, replica)], nil
}

// follow makes a node a replica of a master, and waits until it is in sync.
func (o *Operator) follow(ctx context.Context, c cluster, node, master *status.Node) (cluster, error) {
	o.say("make %s a replica of %s", node.Address, master.Address)
	if o.DryRun {
		shard, _ := c.Find(master.ID)
		shard.Replicas = append(shard.Replicas, *node)
		return c, nil
	}
	if err := o.replicate(ctx, node.Address, master); err != nil {
		return c, err
	}
	// The node loads the keys out of sight, so only the whole can be counted.
	task := o.Report.Start("Copying to "+node.Address, master.Facts.Keys, "keys")
	defer task.End()
	c, err := o.await(ctx, c, func(c cluster) error {
		task.Add(0)
		return follows(node.ID, master.ID)(c)
	})
	if err == nil {
		task.Add(master.Facts.Keys)
	}
	return c, err
}
