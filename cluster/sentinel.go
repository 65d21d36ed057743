package cluster

import (
	"cmp"
	"context"
	"errors"

	"shoal/gossip"
	"shoal/internal/engine/admission"
	"shoal/internal/topology"
)

const promotionService = "promote"

// promotionRequest asks a replica to take over from the master of an epoch.
type promotionRequest struct {
	Epoch uint64 `json:"epoch"`
}

type promotionReply struct {
	Failure string `json:"failure,omitempty"`
}

// ErrNoSuccessor says that no replica both may take over and has every write.
var ErrNoSuccessor = errors.New("no replica can take over")

// SwitchMaster has the best replica of the shard with the Sentinel name take over,
// as by CLUSTER FAILOVER. It returns once that one serves.
func (c *Cluster) SwitchMaster(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*c.Patience())
	defer cancel()
	v := c.View()
	shard := v.Topology.SentinelShard()
	if shard == nil {
		return ErrNoSuccessor
	}
	var successor *topology.Node
	for _, r := range v.Topology.Replicas(shard) {
		if !shard.IsLiveCopy(r) {
			continue
		}
		if successor == nil || cmp.Or(r.Priority.Compare(successor.Priority), cmp.Compare(c.Offset(r.ID), c.Offset(successor.ID))) > 0 {
			successor = r
		}
	}
	if successor == nil {
		return ErrNoSuccessor
	}
	request := promotionRequest{shard.Epoch}
	if successor.ID == v.Self {
		return c.promote(ctx, request)
	}
	reply, err := callNode[promotionReply](ctx, c, successor.ID, promotionService, request)
	switch {
	case err != nil:
		return err
	case reply.Failure == ErrNoSuccessor.Error():
		return ErrNoSuccessor
	case reply.Failure != "":
		return errors.New(reply.Failure)
	}
	c.CatchUp(ctx)
	return nil
}

func (c *Cluster) promote(ctx context.Context, r promotionRequest) error {
	c.CatchUp(ctx)
	v := c.View()
	shard := v.Topology.ShardOf(v.Self)
	switch {
	case shard.Epoch != r.Epoch || shard.Master == v.Self:
		return topology.ErrStale
	case c.Priority() == topology.Abstains: // the topology may not have its priority yet
		return ErrNoSuccessor
	case v.Topology.Node(shard.Master).Failed && shard.IsInSync(v.Topology.Node(v.Self).Member()):
		return c.Failover(ctx, FailoverForce)
	}
	return c.Failover(ctx, FailoverDefault)
}

func (c *Cluster) servePromotion(ctx context.Context, from gossip.Peer, data []byte) ([]byte, error) {
	r, err := decode[promotionRequest](data)
	if err == nil && !c.View().includes(from) {
		err = errStranger
	}
	if err != nil {
		return nil, err
	}
	var reply promotionReply
	if err := c.promote(ctx, r); err != nil {
		reply.Failure = err.Error()
	}
	return encode(reply), nil
}

// InTouch reports whether the node can vouch for who its shard's master is: it has
// lately heard a majority of the voters, or else the shard still works.
func (c *Cluster) InTouch() bool {
	if c.sinceQuorum() < c.settings.Current().ClusterNodeTimeout {
		return true
	}
	state := c.control.State()
	return !state.Stale && !state.Routes.Down && state.Routes.Slots[0].Status != admission.Elsewhere
}
