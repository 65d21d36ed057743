package cluster

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"shoal/gossip"
	"shoal/internal/base/pulse"
	"shoal/internal/topology"
)

// peersOf returns the nodes' addresses as the topology has them. Any
// announcement by gossip outranks these.
func peersOf(t *topology.Topology) []gossip.Peer {
	var peers []gossip.Peer
	for _, node := range t.Nodes {
		if addr, err := netip.ParseAddrPort(node.BusAddress()); err == nil {
			peers = append(peers, gossip.Peer{
				ID: string(node.ID), Cluster: string(t.Cluster), Addr: addr, ClientPort: uint16(node.Port), Hostname: node.Hostname,
			})
		}
	}
	return peers
}

// updatePeers makes the bus's identity and address book follow a new topology.
func (c *Cluster) updatePeers(v *View, old *topology.Topology) {
	t := v.Topology
	if t.Cluster == old.Cluster && slices.Equal(t.Nodes, old.Nodes) {
		return
	}
	if err := c.bus.SetIdentity(string(v.Self), string(t.Cluster)); err != nil {
		c.log.Error("Cannot announce this node on the cluster bus", "error", err)
	}
	for _, peer := range c.bus.Peers() {
		id := topology.NodeID(peer.ID)
		if t.Node(id) == nil && (t.Cluster != old.Cluster || old.Node(id) != nil) {
			c.bus.Forget(peer.ID)
		}
	}
	c.bus.Learn(peersOf(t)...)
}

// keepPeers stores the address book, at most once a second.
func (c *Cluster) keepPeers(ctx context.Context) {
	var stored []gossip.Peer
	for pulse.Sleep(ctx, time.Second) == nil {
		if peers := c.bus.Peers(); !slices.Equal(peers, stored) && c.file.SavePeers(peers) == nil {
			stored = peers
		}
		select {
		case <-c.bus.Changes():
		case <-ctx.Done():
		}
	}
}
