package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"time"

	"shoal/gossip"
	"shoal/internal/config"
	"shoal/internal/topology"
)

// BusPortOffset is how far a node's bus port lies above its client port, unless
// cluster-port says otherwise.
const BusPortOffset = 10000

func (c *Cluster) startBus(cfg Config, known []gossip.Peer) (err error) {
	s, v := c.settings.Current(), c.View()
	if err := c.checkSettings(nil, s); err != nil {
		return err
	}
	port := s.ClusterPort
	if port == 0 && s.Port != 0 {
		if port = s.Port + BusPortOffset; port > math.MaxUint16 {
			return fmt.Errorf("port %d leaves no room for the bus port %d above it; choose a lower port, or set cluster-port", s.Port, BusPortOffset)
		}
	}
	var ip netip.Addr
	if s.ClusterAnnounceIP != "" {
		if ip, err = netip.ParseAddr(s.ClusterAnnounceIP); err != nil {
			return fmt.Errorf("cluster-announce-ip must be an IP address, and a name belongs in cluster-announce-hostname: %w", err)
		}
	}
	c.bus, err = gossip.Start(gossip.Config{
		Bind: cfg.Bind,
		Port: uint16(port),
		Self: gossip.Peer{
			ID:         string(v.Self),
			Cluster:    string(v.Topology.Cluster),
			Addr:       netip.AddrPortFrom(ip, uint16(s.ClusterAnnounceBusPort)),
			ClientPort: uint16(cmp.Or(s.ClusterAnnouncePort, cfg.Port)),
			Hostname:   s.ClusterAnnounceHostname,
		},
		Known: slices.Concat(known, peersOf(v.Topology, v.Self)),
		// A node that is not in this topology yet may be in the next.
		Admit:   func(id string) bool { return !c.Topology().IsForgotten(topology.NodeID(id)) },
		Timeout: s.ClusterNodeTimeout,
		Logger:  c.log,
	})
	return err
}

var hostnamePattern = regexp.MustCompile(`^[\w.-]{0,255}$`)

func (c *Cluster) checkSettings(_, next *config.Settings) error {
	if !hostnamePattern.MatchString(next.ClusterAnnounceHostname) {
		return fmt.Errorf("cluster-announce-hostname %.80q is not up to 255 letters, digits, dashes or dots", next.ClusterAnnounceHostname)
	}
	return nil
}

// peersOf returns the other nodes' addresses as the topology has them. Any
// announcement by gossip outranks these.
func peersOf(t *topology.Topology, self topology.NodeID) []gossip.Peer {
	var peers []gossip.Peer
	for _, node := range t.Nodes {
		if addr, err := netip.ParseAddrPort(node.BusAddress()); err == nil && node.ID != self {
			peers = append(peers, gossip.Peer{ID: string(node.ID), Cluster: string(t.Cluster), Addr: addr, ClientPort: uint16(node.Port)})
		}
	}
	return peers
}

// updateBook makes the bus's identity and address book follow a new topology.
func (c *Cluster) updateBook(v *View, old *topology.Topology) {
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
	c.bus.Learn(peersOf(t, v.Self)...)
}

// keepPeers stores the address book, at most once a second.
func (c *Cluster) keepPeers(ctx context.Context) {
	var stored []gossip.Peer
	for pause(ctx, time.Second) == nil {
		if peers := c.bus.Peers(); !slices.Equal(peers, stored) && c.file.SavePeers(peers) == nil {
			stored = peers
		}
		select {
		case <-c.bus.Changes():
		case <-ctx.Done():
		}
	}
}
