package ensure

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"testing"
)

// VacantAddress returns an address of 127.0.0.1 where nothing listens. For a minute the
// system gives its port only to a listener that names it.
func VacantAddress(t testing.TB) netip.AddrPort {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	NoError(t, err)
	defer listener.Close()
	address := netip.MustParseAddrPort(listener.Addr().String())
	caller, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(address))
	NoError(t, err)
	defer caller.Close()
	called, err := listener.Accept()
	NoError(t, err)
	NoError(t, called.Close()) // The side that closes first keeps its port in TIME_WAIT.
	return address
}

// NoDNS makes this process find no host name but those of its hosts file. It is for the
// TestMain of a package that makes names up, which a name server may take seconds to deny.
func NoDNS() {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("tests ask no name server")
	}}
}
