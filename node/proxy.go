package node

import (
	"cmp"
	"fmt"
	"net"
	"strconv"

	"shoal/internal/observe/dashboard"
	"shoal/internal/proxy"
	"shoal/internal/topology"
)

// openProxy binds proxy-port, if that is set. Its clients wait until Accept.
func (a *assembly) openProxy() (err error) {
	settings := a.Settings.Current()
	if settings.ProxyPort == 0 {
		return nil
	}
	acceptor, err := a.server.Beside(settings.ProxyPort, settings.ProxyTLS && settings.TLSPort != 0)
	if err != nil {
		return fmt.Errorf("proxy-port: %w", err)
	}
	// It reaches the nodes as they reach each other.
	encrypted := settings.TLSCluster || settings.Port == 0
	a.proxy, err = proxy.Within(proxy.Host{
		Acceptor: acceptor, Memory: a.engine.Memory, Certs: a.certs, Encrypted: encrypted, Server: a.server, Peers: a.cluster,
		Source: ownMap{a, encrypted},
	}, proxy.Options{
		Settings: a.Settings, Logger: a.logger.With("part", "proxy"),
		Timeout: settings.ProxyRequestTimeout, LooseOrder: settings.ProxyLooseOrder, ReadFromReplicas: settings.ProxyReadFromReplicas,
	})
	return err
}

// ownMap is the routes.Host of a node's proxy, which so needs no user to read the slot map.
type ownMap struct {
	node      *assembly
	encrypted bool
}

func (m ownMap) Changes() <-chan struct{} { return m.node.cluster.Changes() }

func (m ownMap) WantsPassword() bool { return m.node.engine.Users.Anonymous() == nil }

func (m ownMap) Topology() *topology.Topology { return m.node.cluster.View().ForClients().Topology }

// Address is the one that a redirection names, where that has a host.
func (m ownMap) Address(n *topology.Node) string {
	host := m.node.cluster.Endpoint(n)
	if host == "?" {
		host = ""
	}
	if host = cmp.Or(host, n.IP); host == "" { // It is this node, which has met no other.
		return dashboard.OwnAddresses(m.node.server.Addresses(), m.tlsPort())[0]
	}
	return net.JoinHostPort(host, strconv.Itoa(n.PortFor(m.encrypted)))
}

func (m ownMap) tlsPort() int {
	if !m.encrypted {
		return 0
	}
	return m.node.Settings.Current().TLSPort
}
