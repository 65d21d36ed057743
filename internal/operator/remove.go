package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shoal/internal/observe/status"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

// RemoveNode takes a node, named by address or id, out of its cluster. via is
// another node's address, if the node cannot be asked itself. force gives up
// data that only a dead node has.
func (o *Operator) RemoveNode(ctx context.Context, name, via string, force bool) error {
	if via == "" && isID(name) {
		return errors.New("an id needs --via, with the address of a live node of the cluster")
	}
	c, node, err := o.open(ctx, cmp.Or(via, name))
	if err != nil {
		if via == "" && remote.CheckAddress(name) == nil && o.Dialer.Client(name).Ping(ctx).Err() != nil {
			return fmt.Errorf("%w (to remove a dead node, give its id and --via a live one)", err)
		}
		return err
	}
	if via != "" {
		if _, node, err = o.member(ctx, c, name); errors.As(err, &strangerError{}) && o.hasLeft(ctx, name, via) {
			o.Report.Say("%s has already left the cluster.", name)
			return nil
		} else if err != nil {
			return err
		}
	}
	if c.isBare() {
		o.Report.Say("%s is in no cluster.", name)
		return nil
	}
	if err := c.needsMajority(); err != nil {
		return err
	}
	if node.Facts == nil && !node.Failed {
		if c, err = o.awaitVerdict(ctx, c, node); err != nil {
			return err
		}
	}
	if err := c.keepsSentinelMajority(node, force); err != nil {
		return err
	}
	if node.Facts != nil && node.Facts.SetAsideFiles > 0 && !force {
		return fmt.Errorf("%s has set aside keys that may exist nowhere else, and nothing would report them any more: see shoal cluster status, or add --force", node.Address)
	}
	known, err := o.knowledge(ctx, c.Source)
	if err != nil {
		return err
	}
	if err := canRemove(known.Topology, node); err != nil {
		return err
	}
	if c, err = o.relieve(ctx, c, node.ID, force); err != nil {
		return err
	}
	return o.forget(ctx, c, node.ID, force)
}

func (c cluster) isBare() bool { return c.size() == 1 && len(c.Shards[0].Slots) == 0 }

// hasLeft tells a node that was removed from one that never belonged.
func (o *Operator) hasLeft(ctx context.Context, name, via string) bool {
	if isID(name) {
		known, err := o.knowledge(ctx, via)
		return err == nil && slices.ContainsFunc(known.Topology.Forgotten, func(f topology.Forgotten) bool {
			return strings.HasPrefix(string(f.ID), strings.ToLower(name))
		})
	}
	c, _, err := o.open(ctx, name)
	return err == nil && c.isBare()
}

// awaitVerdict waits until a node that gave no answer either gives one or is
// failed. One that is merely out of the tool's reach must not pass for dead.
func (o *Operator) awaitVerdict(ctx context.Context, c cluster, silent *status.Node) (cluster, error) {
	return o.await(ctx, c, func(c cluster) error {
		if _, node := c.find(silent.ID); node != nil && node.Facts == nil && !node.Failed {
			return cmp.Or(c.needsMajority(), fmt.Errorf("%s does not answer here (%s), though the cluster hears it", node.Address, node.Error))
		}
		return nil
	})
}

// relieve leaves a node with nothing that the cluster needs.
func (o *Operator) relieve(ctx context.Context, c cluster, id string, force bool) (cluster, error) {
	shard, node := c.Find(id)
	switch {
	case node == nil:
		return c, nil
	case node != &shard.Master:
		return c, o.canSpare(ctx, shard, node, force)
	case node.Up() && len(shard.Slots) > 0 && c.Sentinel != "":
		return o.handOver(ctx, c, shard, force)
	case node.Up() || len(shard.Slots) == 0:
		return o.drain(ctx, c, id, force)
	}
	return o.replaceDead(ctx, c, id, force)
}

// canSpare refuses to take a replica that its shard depends on.
func (o *Operator) canSpare(ctx context.Context, shard *status.Shard, replica *status.Node, force bool) error {
	if force || len(shard.Slots) == 0 {
		return nil
	}
	others := inSync(shard)
	if replica.Up() && replica.InSync {
		others--
	}
	if !shard.Master.Up() && others == 0 {
		return fmt.Errorf("the master %s is down, so %s may hold the last copy of slots %s: deal with the master first, or add --force",
			shard.Master.Address, replica.Address, spell(shard.Slots))
	}
	if shard.Master.Up() && others < inSync(shard) && others < o.replicasNeeded(ctx, &shard.Master) {
		return fmt.Errorf("without %s, min-replicas-to-write would make %s refuse writes: add a replica first, or add --force",
			replica.Address, shard.Master.Address)
	}
	return nil
}

func inSync(shard *status.Shard) (replicas int) {
	for _, replica := range shard.Replicas {
		if replica.Up() && replica.InSync {
			replicas++
		}
	}
	return replicas
}

// replicasNeeded returns a master's min-replicas-to-write, or 0 if it does not say.
func (o *Operator) replicasNeeded(ctx context.Context, master *status.Node) (n int) {
	const name = "min-replicas-to-write"
	_, _ = fmt.Sscan(o.Dialer.Client(master.Address).ConfigGet(ctx, name).Val()[name], &n)
	return n
}

// drain gives a master's slots and replicas to the other shards.
func (o *Operator) drain(ctx context.Context, c cluster, id string, force bool) (_ cluster, err error) {
	if shard, node := c.Find(id); len(shard.Slots) > 0 {
		c, err = o.awaitOpenMoves(ctx, c)
	} else if !node.Up() {
		err = o.isNoHome(ctx, c, node, force)
	}
	if err != nil {
		return c, err
	}
	shard, node := c.find(id)
	if node == nil {
		return c, nil
	}
	receivers := c.serving(shard)
	if len(receivers) == 0 && len(c.Shards[shard].Slots) > 0 {
		return c, fmt.Errorf("%s is the only master with slots, so its data has nowhere to go: add a master first, or fail over to a replica", node.Address)
	}
	if c, err = o.transfer(ctx, c, c.owners().Drain(len(c.Shards), shard, receivers)); err != nil {
		return c, err
	}
	if !o.DryRun && !force {
		if c, err = o.await(ctx, c, isDrained(id)); err != nil {
			return c, err
		}
	}
	if shard, node = c.find(id); node == nil || node != &c.Shards[shard].Master || len(receivers) == 0 {
		return c, nil
	}
	for _, replica := range slices.Clone(c.Shards[shard].Replicas) {
		if !replica.Up() {
			o.Report.Say("Its replica %s is down, and stays in the cluster without slots.", replica.Address)
			continue
		}
		shard, _ = c.find(id)
		to, err := c.neediest(site(&replica), shard)
		if err == nil {
			c, err = o.follow(ctx, c, &replica, &c.Shards[to].Master)
		}
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

// isDrained is the condition that a master has nothing left. It drops the keys
// of its slots just after they have moved, and its last transactions end about then.
func isDrained(id string) func(cluster) error {
	return func(c cluster) error {
		switch shard, node := c.Find(id); {
		case node == nil:
			return nil
		case len(shard.Slots) > 0:
			return fmt.Errorf("%s has been given slots %s meanwhile", node.Address, spell(shard.Slots))
		case node.Facts != nil && node.Facts.Keys > 0:
			return fmt.Errorf("%s holds keys (%d) outside any slot of its own; --force leaves them behind", node.Address, node.Facts.Keys)
		case node.Facts != nil && node.Facts.CrossShard.InDoubt+node.Facts.CrossShard.KeptOutcomes > 0:
			return fmt.Errorf("%s has a part in transactions across shards that another shard has yet to end: "+
				"see shoal cluster status; --force leaves them for shoal cluster settle", node.Address)
		}
		return nil
	}
}

// replaceDead finds a new master for the slots of a dead one.
func (o *Operator) replaceDead(ctx context.Context, c cluster, id string, force bool) (cluster, error) {
	index, dead := c.find(id)
	shard := &c.Shards[index]
	successor := bestSuccessor(shard)
	if successor == nil && !force {
		return c, fmt.Errorf("%s is down and no live replica has all the data of slots %s: bring it back, or add --force to go on without that data",
			dead.Address, spell(shard.Slots))
	}
	mode := inSyncOnly
	if successor == nil {
		mode = byForce
		for i := range shard.Replicas {
			if r := &shard.Replicas[i]; r.Up() && (successor == nil || r.Facts.Offset > successor.Facts.Offset) {
				successor = r
			}
		}
	}
	if successor != nil {
		if o.say("make %s the master in place of %s", successor.Address, dead.Address); o.DryRun {
			return c, nil
		}
		return o.promote(ctx, c, successor, mode)
	}
	var poorest *status.Shard
	for i := range c.Shards {
		if s := &c.Shards[i]; s.Master.Up() && (poorest == nil || s.Slots.Len() < poorest.Slots.Len()) {
			poorest = s
		}
	}
	if poorest == nil {
		return c, fmt.Errorf("no master is up to take slots %s", spell(shard.Slots))
	}
	if err := o.isNoHome(ctx, c, dead, force); err != nil {
		return c, err
	}
	if o.say("give slots %s, empty, to %s", spell(shard.Slots), poorest.Master.Address); o.DryRun {
		return c, nil
	}
	if err := o.takeSlots(ctx, &poorest.Master, shard); err != nil {
		return c, err
	}
	return o.awaitAgreement(ctx, c)
}

// takeSlots gives a master the slots of a dead one, unless those have meanwhile
// come back into use.
func (o *Operator) takeSlots(ctx context.Context, successor *status.Node, dead *status.Shard) error {
	known, err := o.knowledge(ctx, successor.Address)
	if err != nil {
		return err
	}
	if isCurrent(known.Topology, successor) {
		return o.demand(ctx, successor.Address, "take the slots", "CLUSTER", "TAKE-SLOTS", dead.Master.ID)
	}
	// An older release has that condition only for one slot at a time.
	task := o.Report.Start("Taking", int64(dead.Slots.Len()), "slots")
	defer task.End()
	for _, span := range dead.Slots {
		for slot := range span.All() {
			if err := o.demand(ctx, successor.Address, "take a slot", "CLUSTER", "SETSLOT", int(slot), "NODE", successor.ID); err != nil {
				return err
			}
			task.Add(1)
		}
	}
	return nil
}
