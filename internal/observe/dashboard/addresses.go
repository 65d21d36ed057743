package dashboard

import "net/netip"

// OwnAddresses returns where a node reaches itself, on tlsPort unless that is 0.
func OwnAddresses(bound []netip.AddrPort, tlsPort int) []string {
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
