package cluster

import (
	"context"
	"fmt"
	"sync"

	"shoal/cluster/internal/consensus"
	"shoal/gossip"
	"shoal/internal/base/pulse"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/slots"
)

// Where keys go from one shard to another, the first logs that it has released them, and
// the second that it has received them after that time. So a reader of the change feed
// can put the two logs in order, whatever their clocks say.

const releaseService = "release"

// release goes to the master of To with its Time, or to that of From to ask for one.
type release struct {
	From  topology.ShardID `json:"from"`
	To    topology.ShardID `json:"to"`
	Slots topology.SlotSet `json:"slots"`
	Time  logmark.Time     `json:"time,omitempty"`
	// Final means that From will write no more to the slots.
	Final bool `json:"final,omitempty"`
}

// promisedSlots are those whose final release this node has logged, and that its shard does not own yet.
type promisedSlots struct {
	mu  sync.Mutex
	set topology.SlotSet
}

// handOn returns once another shard's log has it that some slots go on there.
func (c *Cluster) handOn(ctx context.Context, to topology.ShardID, set topology.SlotSet, final bool) (err error) {
	v := c.View()
	// An operator who moves a slot to a shard that is down is repairing the cluster.
	if target := v.Topology.Shard(to); v.Topology.Level < topology.LevelFeed || target == nil || v.Topology.Node(target.Master).Failed {
		return nil
	}
	r := release{From: v.Topology.ShardOf(v.Self).ID, To: to, Slots: set, Final: final}
	if r.Time, err = c.logReleased(ctx, r); err == nil {
		_, err = c.sendRelease(ctx, to, r)
	}
	if err != nil {
		return fmt.Errorf("tell the slots' next shard the time: %w", err)
	}
	return nil
}

// FollowOwner puts what this node logs next for a slot after all that its owner has logged so far.
func (c *Cluster) FollowOwner(ctx context.Context, slot slots.Slot) (err error) {
	v := c.View()
	r, owner := release{To: v.Topology.ShardOf(v.Self).ID, Slots: topology.OneSlot(slot)}, v.Topology.Owner(slot)
	if owner != nil && owner.ID == r.To {
		return nil
	}
	if owner != nil && !abandoned(v.Topology, owner) {
		r.From = owner.ID
		if r, err = c.sendRelease(ctx, r.From, r); err != nil {
			return err
		}
	}
	return c.logReceived(ctx, r)
}

func (c *Cluster) sendRelease(ctx context.Context, shard topology.ShardID, r release) (release, error) {
	other := c.Topology().Shard(shard)
	if other == nil {
		return r, topology.ErrStale
	}
	ctx, cancel := context.WithTimeout(ctx, c.Patience())
	defer cancel()
	return callNode[release](ctx, c, other.Master, releaseService, r)
}

func (c *Cluster) serveRelease(ctx context.Context, from gossip.Peer, data []byte) ([]byte, error) {
	r, err := decode[release](data)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Patience())
	defer cancel()
	v := c.View()
	switch own := v.Topology.ShardOf(v.Self).ID; {
	case !v.includes(from):
		err = errStranger
	case r.Time == 0 && own == r.From:
		r.Time, err = c.logReleased(ctx, r)
	case r.Time != 0 && own == r.To:
		if err = c.logReceived(ctx, r); err == nil {
			err = c.failover.passGate(ctx)
		}
	default:
		err = topology.ErrStale
	}
	return encode(r), err
}

func (c *Cluster) logReleased(ctx context.Context, r release) (logmark.Time, error) {
	at, err := c.failover.Replication.Mark(ctx, logmark.Mark{Kind: logmark.Released, Shard: r.To, Slots: r.Slots})
	if err != nil {
		return 0, err
	}
	return at, c.failover.passGate(ctx)
}

func (c *Cluster) logReceived(ctx context.Context, r release) error {
	m := logmark.Mark{Kind: logmark.Received, Shard: r.From, After: r.Time, Slots: r.Slots}
	if own := c.Topology().Shard(r.To); own != nil && len(own.Slots) == 0 && c.keys.Visible().Keys == 0 {
		m.First = r.To
	}
	_, err := c.failover.Replication.Mark(ctx, m)
	if err == nil && r.Final {
		c.promised.mu.Lock()
		defer c.promised.mu.Unlock()
		c.promised.set = c.promised.set.Union(r.Slots)
	}
	return err
}

// keepMarks starts the log's marks once the cluster uses them. It also logs the slots that
// this master gains with nobody's release, as by ADDSLOTS, since their keys may be any.
func (c *Cluster) keepMarks(ctx context.Context) {
	changes := c.Changes()
	var before *topology.Shard
	for {
		v := c.View()
		own := v.Topology.ShardOf(v.Self)
		if v.Topology.Level >= topology.LevelFeed {
			c.failover.Replication.StartMarks()
			if before != nil && before.ID == own.ID && before.Epoch == own.Epoch && own.Master == v.Self {
				c.logUnreleased(ctx, v.Topology, own, own.Slots.Minus(before.Slots))
			}
		}
		before = own
		if _, err := await(ctx, c, changes); err != nil {
			return
		}
	}
}

func (c *Cluster) logUnreleased(ctx context.Context, t *topology.Topology, own *topology.Shard, gained topology.SlotSet) {
	c.promised.mu.Lock()
	unreleased, promised := gained.Minus(c.promised.set), c.promised.set
	c.promised.set = nil
	// A move that failed after its release leaves that. It must go before the slots can be taken by force.
	for i := range t.Shards {
		if owner := &t.Shards[i]; len(promised) > 0 && owner != own && !abandoned(t, owner) {
			c.promised.set = c.promised.set.Union(promised.Intersect(owner.Slots))
		}
	}
	c.promised.mu.Unlock()
	// It may be about to lead.
	for len(unreleased) > 0 && c.Topology().IsMaster(own.Master) && c.logReceived(ctx, release{To: own.ID, Slots: unreleased}) != nil {
		if pulse.Sleep(ctx, consensus.TickInterval) != nil {
			return
		}
	}
	c.failover.Log.Flush()
}
