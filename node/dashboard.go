package node

import (
	"net/netip"

	"shoal/internal/observe/dashboard"
	"shoal/internal/wire/remote"
)

func (a *assembly) wireDashboard() error {
	// A password that came over HTTPS goes on over TLS.
	tlsPort := a.Settings.Current().TLSPort
	page := dashboard.New(dashboard.Options{
		Seeds:   func() []string { return ownAddresses(a.server.Addresses(), tlsPort) },
		Dialer:  func() *remote.Dialer { return &remote.Dialer{TLS: a.certs.ClientIf(tlsPort != 0)} },
		Cluster: a.cluster != nil,
	})
	a.routes = append(a.routes, page.Routes()...)
	a.stops = append(a.stops, page.Close)
	return nil
}

// ownAddresses returns where a node reaches itself, on tlsPort unless that is 0.
func ownAddresses(bound []netip.AddrPort, tlsPort int) []string {
	var addresses []string
	for _, address := range bound {
		host, port := address.Addr(), address.Port()
		if host == netip.IPv4Unspecified() {
			host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		} else if host.IsUnspecified() {
			host = netip.IPv6Loopback()
		}
		if tlsPort != 0 {
			port = uint16(tlsPort)
		}
		addresses = append(addresses, netip.AddrPortFrom(host, port).String())
	}
	return addresses
}
