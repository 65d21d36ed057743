package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"

	"shoal/gossip"
	"shoal/internal/config"
	"shoal/internal/topology"
)

// BusPortOffset is how far a node's bus port lies above its client port, unless
// cluster-port says otherwise.
const BusPortOffset = 10000

// soundSecret is the length below which a secret is reported as easy to guess.
const soundSecret = 16

// startBus listens on the bus port, and makes the bus follow the settings.
func (c *Cluster) startBus(cfg Config, known []gossip.Peer) (err error) {
	s, v := c.settings.Current(), c.View()
	port := s.ClusterPort
	if port == 0 && (s.Port != 0 || s.TLSPort != 0) {
		port = cfg.Port + BusPortOffset
	}
	addr, clientPort := announced(cfg, s)
	c.bus, err = gossip.Start(gossip.Config{
		Bind: cfg.Bind,
		Port: uint16(port),
		Self: gossip.Peer{
			ID: string(v.Self), Cluster: string(v.Topology.Cluster),
			Addr: addr, ClientPort: clientPort, Hostname: s.Hostname(),
		},
		Known:     slices.Concat(known, peersOf(v.Topology)),
		Witnesses: func() []string { return witnessesOf(c.View()) },
		// A node that is not in this topology yet may be in the next.
		Admit:        func(id string) bool { return !c.Topology().IsForgotten(topology.NodeID(id)) },
		Secrets:      busSecrets(s),
		Certificates: cfg.Certificates,
		Timeout:      s.ClusterNodeTimeout,
		Logger:       c.log,
	})
	if err != nil {
		return err
	}
	c.reportExposure(s)
	c.settings.Watch(func(old, next *config.Settings) {
		if err := c.configureBus(cfg, old, next); err != nil {
			c.log.Error("Cannot apply the settings of the cluster bus", "error", err)
		}
	})
	return nil
}

// witnessesOf returns the nodes that a twin could mislead: the voters, and the rest of the shard.
func witnessesOf(v *View) (ids []string) {
	t := v.Topology
	for i := range t.Nodes {
		if node := &t.Nodes[i]; node.ID != v.Self && (node.Shard == t.Node(v.Self).Shard || t.RaftID(node.ID) != 0) {
			ids = append(ids, string(node.ID))
		}
	}
	return ids
}

func (c *Cluster) configureBus(cfg Config, old, next *config.Settings) (err error) {
	if secrets := busSecrets(next); !slices.Equal(secrets, busSecrets(old)) {
		err = c.bus.SetSecrets(secrets)
		c.reportExposure(next)
	}
	oldAddr, oldPort := announced(cfg, old)
	if addr, port := announced(cfg, next); addr != oldAddr || port != oldPort {
		err = errors.Join(err, c.bus.SetAddress(addr, port))
	}
	return errors.Join(err, c.bus.SetHostname(next.Hostname()))
}

// announced leaves open the parts of the bus address that are not set.
func announced(cfg Config, s *config.Settings) (bus netip.AddrPort, clientPort uint16) {
	ip, _ := netip.ParseAddr(s.ClusterAnnounceIP) // A name leaves it open, and CheckSettings refuses all else.
	return netip.AddrPortFrom(ip, uint16(s.ClusterAnnounceBusPort)), uint16(cmp.Or(s.ClusterAnnouncePort, cfg.Port))
}

func busSecrets(s *config.Settings) []string {
	secrets := []string{s.ClusterSecret}
	if s.ClusterSecretPrevious != "" {
		secrets = append(secrets, s.ClusterSecretPrevious)
	}
	if s.ClusterSecretOptional {
		secrets = append(secrets, "")
	}
	return secrets
}

// isExposed reports whether anyone on another host could use the bus.
func isExposed(s *config.Settings) bool {
	return !s.TLSCluster && slices.Contains(busSecrets(s), "") && s.BeyondLoopback()
}

func (c *Cluster) reportExposure(s *config.Settings) {
	if isExposed(s) {
		c.log.Warn("Whoever reaches the cluster bus can read and change all data, whatever the passwords; require a cluster-secret, or set tls-cluster")
	}
	if s.ClusterSecret != "" && len(s.ClusterSecret) < soundSecret {
		c.log.Warn("cluster-secret is short enough to guess; use a long random one")
	}
}

// CheckSettings refuses settings that the bus cannot run with. Start takes only a store whose every change passes it.
func CheckSettings(s *config.Settings) error {
	switch {
	case s.MainPort() == 0:
		return errors.New("a node of a cluster needs port or tls-port")
	case s.ClusterPort == 0 && s.MainPort()+BusPortOffset > math.MaxUint16:
		return fmt.Errorf("port %d leaves no room for the bus port %d above it; choose a lower port, or set cluster-port", s.MainPort(), BusPortOffset)
	}
	if s.ProtectedMode && isExposed(s) {
		return errors.New("the cluster bus would be open to other hosts; set cluster-secret (without cluster-secret-optional) " +
			"or tls-cluster, or, if the network is trusted, protected-mode no")
	}
	if !gossip.ValidHostname(s.ClusterAnnounceHostname) {
		return fmt.Errorf("cluster-announce-hostname %.80q is not up to 255 letters, digits, dashes or dots", s.ClusterAnnounceHostname)
	}
	if text := s.ClusterAnnounceIP; text != "" && (s.AnnouncedName() == "" || !gossip.ValidHostname(text)) {
		if ip, err := netip.ParseAddr(text); err != nil || ip.Unmap().IsUnspecified() || ip.Zone() != "" {
			return fmt.Errorf("cluster-announce-ip %.80q is neither an IP address that others can dial nor a host name", text)
		}
	}
	return nil
}
