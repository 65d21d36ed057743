package gossip

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
)

// freePortTries bounds the search for a port that is free for both protocols.
const freePortTries = 20

// sockets are the bus port's listeners: TCP and UDP on each bound address.
type sockets struct {
	bind []netip.Addr
	port uint16
	tcp  []*net.TCPListener
	udp  []*net.UDPConn
}

func listen(bind []netip.Addr, port uint16) (*sockets, error) {
	if len(bind) == 0 {
		return nil, errors.New("no address to bind")
	}
	for try := 1; ; try++ {
		s := &sockets{port: port}
		err := s.open(bind)
		if err == nil {
			return s, nil
		}
		s.close()
		if port != 0 || try == freePortTries || !errors.Is(err, syscall.EADDRINUSE) {
			return nil, err
		}
	}
}

func (s *sockets) open(bind []netip.Addr) error {
	for _, ip := range bind {
		ip = ip.Unmap()
		family := "6"
		if ip.Is4() {
			family = "4"
		}
		tcp, err := net.ListenTCP("tcp"+family, net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, s.port)))
		if err != nil {
			return err
		}
		s.tcp = append(s.tcp, tcp)
		s.port = addrPort(tcp.Addr()).Port()
		udp, err := net.ListenUDP("udp"+family, net.UDPAddrFromAddrPort(netip.AddrPortFrom(ip, s.port)))
		if err != nil {
			return err
		}
		s.udp = append(s.udp, udp)
		s.bind = append(s.bind, ip)
	}
	return nil
}

func (s *sockets) close() {
	for _, tcp := range s.tcp {
		_ = tcp.Close()
	}
	for _, udp := range s.udp {
		_ = udp.Close()
	}
}

// source returns the index of the bound address from which to reach a peer: the
// one that the system would choose, else the first of the peer's family.
func (s *sockets) source(to netip.AddrPort) int {
	if len(s.bind) == 1 {
		return 0
	}
	if i := slices.Index(s.bind, routeTo(to)); i >= 0 {
		return i
	}
	return max(0, slices.IndexFunc(s.bind, func(ip netip.Addr) bool { return ip.Is4() == to.Addr().Is4() }))
}

func (s *sockets) dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	var dialer net.Dialer
	if ip := s.bind[s.source(to)]; !ip.IsUnspecified() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, 0))
	}
	conn, err := dialer.DialContext(ctx, "tcp", to.String())
	if tcp, ok := conn.(*net.TCPConn); ok {
		conn = newTCPConn(tcp)
	}
	return conn, err
}

func (s *sockets) sendPacket(packet []byte, to netip.AddrPort) error {
	_, err := s.udp[s.source(to)].WriteToUDPAddrPort(packet, to)
	return err
}

// complete returns the address that a node announces, with what it left open filled in.
func (s *sockets) complete(self Peer, known []Peer) netip.AddrPort {
	return netip.AddrPortFrom(cmp.Or(self.Addr.Addr().Unmap(), s.likelyIP(self.ID, known)), cmp.Or(self.Addr.Port(), s.port))
}

// likelyIP returns the IP by which the known peers can reach the node.
func (s *sockets) likelyIP(self string, known []Peer) netip.Addr {
	for _, p := range known {
		if p.ID == self {
			continue
		}
		ip := s.bind[s.source(p.Addr)]
		if ip.IsUnspecified() {
			ip = routeTo(p.Addr)
		}
		if ip.IsValid() {
			return ip
		}
	}
	switch first := s.bind[0]; {
	case !first.IsUnspecified():
		return first
	case first.Is4():
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	default:
		return netip.IPv6Loopback()
	}
}

// routeTo returns the local address that the system would use to reach a peer,
// or the zero address. Connecting a UDP socket sends nothing.
func routeTo(to netip.AddrPort) netip.Addr {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err != nil {
		return netip.Addr{}
	}
	defer conn.Close()
	return addrPort(conn.LocalAddr()).Addr()
}

// addrPort converts the address of a TCP or UDP socket.
func addrPort(addr net.Addr) netip.AddrPort {
	known, ok := addr.(interface{ AddrPort() netip.AddrPort })
	if !ok { // It is nil if the system could not name the socket.
		return netip.AddrPort{}
	}
	ap := known.AddrPort()
	return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
}
