package gossip

import (
	"context"
	"net"
	"net/netip"
	"time"
)

// maxNamedAddresses bounds the addresses that are tried for one host name.
const maxNamedAddresses = 4

// addressesByName returns where a missing peer's host name now leads, but for
// the address that is known. When all nodes have moved at once, as pods do,
// their names are all that they have left of each other.
func addressesByName(ctx context.Context, p Peer, timeout time.Duration) (addresses []string) {
	if p.Hostname == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", p.Hostname) // a name may be gone for as long as its node is
	for _, ip := range ips[:min(len(ips), maxNamedAddresses)] {
		if addr := netip.AddrPortFrom(ip.Unmap(), p.Addr.Port()); addr != p.Addr {
			addresses = append(addresses, addr.String())
		}
	}
	return addresses
}
