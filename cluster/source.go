package cluster

import (
	"context"
	"errors"

	"shoal/internal/base/pulse"
)

// sourcePatience is how many node timeouts a node with damaged files waits for
// another master. A restarted replica may wait ten for this node before it takes over.
const sourcePatience = 15

// AwaitSource returns once another node is the live master of this one's shard. So
// when all the files of a shard are damaged, its master's stay in place, and it
// does not start empty.
func (c *Cluster) AwaitSource(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sourcePatience*c.settings.Current().ClusterNodeTimeout)
	defer cancel()
	for {
		c.CatchUp(ctx)
		view := c.View()
		t, shard := view.Topology, view.Topology.ShardOf(view.Self)
		switch {
		case len(t.Replicas(shard)) == 0:
			return errors.New("its shard has no other node")
		case view.Leader != "" && shard.Master != view.Self && !t.Node(shard.Master).Failed:
			return nil
		case pulse.Sleep(ctx, pulse.Period) != nil:
			return errors.New("its shard has no other live master")
		}
	}
}
