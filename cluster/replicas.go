package cluster

import (
	"context"
	"fmt"
	"net"
	"slices"

	"shoal/gossip"
	"shoal/internal/topology"
)

// replicationPipe names the connections on which a replica follows its master.
// The bus vouches for both, so they need no password.
const replicationPipe = "replication"

// DialMaster connects, by the bus, to the node whose client address replication was told to follow.
func (c *Cluster) DialMaster(ctx context.Context, addr string) (net.Conn, error) {
	v := c.View()
	// A node that is gone may still be listed at the address, so the shard's master comes first.
	master := v.Topology.Node(v.Topology.ShardOf(v.Self).Master)
	if master.Address() != addr {
		i := slices.IndexFunc(v.Topology.Nodes, func(n topology.Node) bool { return n.Address() == addr })
		if i < 0 {
			return nil, fmt.Errorf("no node has the address %s", addr)
		}
		master = &v.Topology.Nodes[i]
	}
	return c.bus.DialPipe(ctx, string(master.ID), replicationPipe)
}

// HandleReplicas makes serve take the far end of each DialMaster, which is closed when it returns.
func (c *Cluster) HandleReplicas(serve func(net.Conn)) {
	c.bus.HandlePipe(replicationPipe, func(_ context.Context, _ gossip.Peer, conn net.Conn) { serve(conn) })
}
