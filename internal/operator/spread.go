package operator

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"shoal/internal/observe/status"
	"shoal/internal/operator/plan"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/slots"
)

// spread evens out all slots over the shards of some nodes.
func (a *applying) spread(ctx context.Context, s *situation, nodes []int) (err error) {
	if s.cluster, err = a.awaitOpenMoves(ctx, s.cluster); err != nil {
		return err
	}
	var shards []int
	for _, node := range nodes {
		shard, _ := s.find(s.nodes[node].ID)
		if shard == plan.Nobody || slices.Contains(shards, shard) {
			return errOvertaken
		}
		shards = append(shards, shard)
	}
	if len(s.Unowned) > 0 {
		if err := a.assign(ctx, s.cluster, shards); err != nil {
			return err
		}
		if !a.DryRun {
			return a.spreadAssigned(ctx, s, nodes)
		}
	}
	_, err = a.transfer(ctx, s.cluster, s.owners().Spread(len(s.Shards), shards))
	for i := range s.Shards {
		if a.DryRun && !slices.Contains(shards, i) {
			s.Shards[i].Slots = nil
		}
	}
	return err
}

// spreadAssigned goes on once every slot has its owner.
func (a *applying) spreadAssigned(ctx context.Context, s *situation, nodes []int) (err error) {
	isNew := !s.hasSlots()
	if s.cluster, err = a.awaitAgreement(ctx, s.cluster); err != nil {
		return err
	}
	if len(s.Unowned) > 0 {
		return errOvertaken
	}
	if isNew {
		return a.awaitWritable(ctx, s.reachable())
	}
	return a.spread(ctx, s, nodes)
}

// assign gives each slot without an owner to the master that still has keys in it, or
// else to the one among some shards that it would have in a new cluster.
func (o *Operator) assign(ctx context.Context, c cluster, shards []int) error {
	gains, left := make([]topology.SlotSet, len(c.Shards)), c.Unowned
	for i := range c.Shards {
		held, err := o.occupied(ctx, &c.Shards[i].Master, left)
		if err != nil {
			return err
		}
		gains[i], left = held, left.Minus(held)
	}
	for rank, i := range shards {
		gains[i] = gains[i].Union(left.Intersect(topology.SlotSet{plan.Share(rank, len(shards))}))
	}
	for i, gain := range gains {
		master := &c.Shards[i].Master
		if len(gain) == 0 {
			continue
		}
		if o.say("give slots %s to %s", spell(gain), master.Address); o.DryRun {
			c.Shards[i].Slots = c.Shards[i].Slots.Union(gain)
			continue
		}
		if err := o.insist(ctx, master.Address, "take its slots", withRanges(gain, "CLUSTER", "ADDSLOTSRANGE")...); err != nil {
			return err
		}
	}
	return nil
}

// occupied returns those among some slots in which a master has keys, in any database.
func (o *Operator) occupied(ctx context.Context, master *status.Node, among topology.SlotSet) (topology.SlotSet, error) {
	if !master.Up() {
		return nil, nil
	}
	var found []slots.Range
	for db := range master.Facts.KeysByDatabase {
		conn, err := o.Dialer.In(ctx, master.Address, db)
		if err != nil {
			return nil, remote.Explain(master.Address, err)
		}
		pipe, counts := conn.Pipeline(), map[slots.Slot]*redis.IntCmd{}
		for _, span := range among {
			for slot := range span.All() {
				counts[slot] = pipe.ClusterCountKeysInSlot(ctx, int(slot))
			}
		}
		_, err = pipe.Exec(ctx)
		if _ = conn.Close(); err != nil { // it only goes back to the pool
			return nil, remote.Explain(master.Address, err)
		}
		for slot, count := range counts {
			if count.Val() > 0 {
				found = append(found, slots.Range{First: slot, Last: slot})
			}
		}
	}
	return topology.NewSlotSet(found...), nil
}
