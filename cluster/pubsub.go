package cluster

import (
	"shoal/gossip"
	"shoal/internal/engine/pubsub"
)

const pubSubChannel = "pubsub"

// carryMessages joins the node's hub to those of the others.
func (c *Cluster) carryMessages(hub *pubsub.Hub) {
	channel := c.bus.Open(pubSubChannel, gossip.Callbacks{Receive: func(from gossip.Peer, data []byte) {
		if err := hub.Receive(data); err != nil {
			c.log.Debug("Dropped a message", "from", from.ID, "error", err)
		}
	}})
	hub.SetPeers(func(kind pubsub.Kind, data []byte) (lost int) {
		v := c.View()
		own := v.Topology.Node(v.Self).Shard
		for i := range v.Topology.Nodes {
			node := &v.Topology.Nodes[i]
			if node.ID != v.Self && (kind != pubsub.Shard || node.Shard == own) && !channel.Send(string(node.ID), data) {
				lost++
			}
		}
		return lost
	})
}
