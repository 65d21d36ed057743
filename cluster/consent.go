package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"shoal/cluster/internal/consensus"
	"shoal/gossip"
	"shoal/internal/base/pulse"
	"shoal/internal/topology"
	"shoal/slots"
)

const slotService = "slot"

// slotRequest asks a master for its part in moving a slot to the shard To: the
// master of To receives the slot, and any other releases it.
type slotRequest struct {
	Slot slots.Slot       `json:"slot"`
	To   topology.ShardID `json:"to"`
}

type slotReply struct {
	Refusal topology.Refusal `json:"refusal,omitempty"`
}

// AssignSlot gives a slot to a shard, with the consent of its owner, unless that
// is out of reach and has nobody to take over.
func (c *Cluster) AssignSlot(ctx context.Context, slot slots.Slot, to topology.ShardID) error {
	ctx, cancel := context.WithTimeout(ctx, c.Patience())
	defer cancel()
	request := slotRequest{slot, to}
	return c.insist(ctx, request, func(v *View, target, _ *topology.Shard) error {
		if target.Master == v.Self || v.Topology.Node(target.Master).Failed {
			return c.receiveSlot(ctx, request)
		}
		return c.requestSlot(ctx, target.Master, request)
	})
}

// insist repeats an attempt until this node's topology shows the slot moved, or
// the move is refused for good.
func (c *Cluster) insist(ctx context.Context, r slotRequest, attempt func(v *View, target, owner *topology.Shard) error) error {
	for {
		v := c.View()
		target, owner := v.Topology.Shard(r.To), v.Topology.Owner(r.Slot)
		if target == nil {
			return topology.ErrStale
		}
		if owner == target {
			return nil
		}
		err := attempt(v, target, owner)
		var refusal topology.Refusal
		if errors.As(err, &refusal) && refusal != topology.ErrStale && refusal != topology.ErrLeftover {
			return refusal
		}
		if err != nil && pulse.Sleep(ctx, consensus.TickInterval) != nil {
			return fmt.Errorf("slot %d has not moved, but still may: %w", r.Slot, err)
		}
		if err := c.propose(ctx); err != nil {
			return err
		}
	}
}

// receiveSlot holds the slot's commands here, so that none is sent back to an
// owner that has already let go, and gets the owner to release it.
func (c *Cluster) receiveSlot(ctx context.Context, r slotRequest) error {
	defer c.holdSlot(r.Slot)()
	return c.insist(ctx, r, func(v *View, _, owner *topology.Shard) error {
		switch {
		case owner == nil:
			return c.propose(ctx, topology.AssignSlot{Slot: r.Slot, To: r.To})
		case owner.Master == v.Self:
			return c.releaseSlot(ctx, r)
		case abandoned(v.Topology, owner):
			c.log.Warn("Taking a slot from an owner that is out of reach", "slot", r.Slot, "owner", owner.Master)
			return c.propose(ctx, topology.AssignSlot{Slot: r.Slot, To: r.To, From: owner.Tenure()})
		}
		return c.requestSlot(ctx, owner.Master, r)
	})
}

// abandoned reports whether a shard's master has failed, and no replica is left
// to take over.
func abandoned(t *topology.Topology, shard *topology.Shard) bool {
	return t.Node(shard.Master).Failed && !slices.ContainsFunc(t.Replicas(shard), shard.IsLiveCopy)
}

func (c *Cluster) requestSlot(ctx context.Context, master topology.NodeID, r slotRequest) error {
	reply, err := callNode[slotReply](ctx, c, master, slotService, r)
	if reply.Refusal != "" {
		return reply.Refusal
	}
	return err
}

var errStranger = errors.New("the caller is not of this cluster")

func (v *View) includes(peer gossip.Peer) bool {
	return peer.Cluster == string(v.Topology.Cluster) && v.Topology.Node(topology.NodeID(peer.ID)) != nil
}

func (c *Cluster) serveSlotRequest(ctx context.Context, from gossip.Peer, data []byte) ([]byte, error) {
	r, err := decode[slotRequest](data)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Patience())
	defer cancel()
	c.CatchUp(ctx)
	switch v := c.View(); {
	case !v.includes(from):
		err = errStranger
	case r.Slot >= slots.Count || !v.Topology.IsMaster(v.Self):
		err = topology.ErrStale
	case v.Topology.ShardOf(v.Self).ID == r.To:
		err = c.receiveSlot(ctx, r)
	default:
		err = c.releaseSlot(ctx, r)
	}
	var reply slotReply
	if err != nil && !errors.As(err, &reply.Refusal) {
		return nil, err
	}
	return encode(reply), nil
}

// releaseSlot is the owner's consent. It pauses the slot, sees that it is empty
// on every member, and proposes the move.
func (c *Cluster) releaseSlot(ctx context.Context, r slotRequest) error {
	v := c.View()
	owner := v.Topology.Owner(r.Slot)
	if owner == nil || owner.Master != v.Self || !c.serves(owner) {
		return topology.ErrStale
	}
	// What would refuse the move later also ends the tenure, and with it the pause.
	move := topology.AssignSlot{Slot: r.Slot, To: r.To, From: owner.Tenure()}
	if _, err := v.Topology.Apply(move); err != nil {
		return err
	}
	// Most of the catalog goes before the slot is held, and the rest after.
	if err := c.mover.shareCatalog(ctx, r.To); err != nil {
		return err
	}
	resume := c.holdSlot(r.Slot)
	if c.keys.AwaitOutcomes(ctx, slots.Range{First: r.Slot, Last: r.Slot}) != nil {
		resume()
		return errInDoubt
	}
	if c.keys.Occupied(r.Slot) {
		resume()
		refusal := fmt.Sprintf("Can't assign hashslot %d to a different node while I still hold keys for this hash slot.", r.Slot)
		if len(c.keys.Databases()) > 1 {
			refusal += " Every database counts, and redis-cli moves only database 0: finish with valkey-cli --cluster fix."
		}
		return topology.Refusal(refusal)
	}
	if err := c.prepareShard(ctx, r.To, r.Slot, true); err != nil {
		resume()
		return err
	}
	if err := c.failover.passGate(ctx); err != nil {
		resume()
		return err
	}
	// Once proposed, the move may commit at any time. So the pause outlasts the
	// request, until the topology shows that it has, or that it no longer can.
	done := make(chan error, 1)
	c.spawn(func(ctx context.Context) {
		err := error(topology.ErrStale)
		for undecided(c.Topology(), move) {
			if err = c.propose(ctx, move); err != nil && pulse.Sleep(ctx, consensus.TickInterval) != nil {
				return
			}
		}
		resume()
		done <- err
	})
	outcome, err := await(ctx, c, done)
	return cmp.Or(err, outcome)
}

// serves reports whether this node has taken up the shard's present epoch. One
// that has not may lack keys that the shard holds.
func (c *Cluster) serves(shard *topology.Shard) bool {
	c.router.mu.Lock()
	defer c.router.mu.Unlock()
	return c.router.service == service{shard.Epoch, serving}
}

func undecided(t *topology.Topology, move topology.AssignSlot) bool {
	owner := t.Shard(move.From.Shard)
	return owner != nil && owner.Tenure() == move.From && t.Shard(move.To) != nil
}
