package proc

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"syscall"
)

// BusOffset is the distance from a node's client port to its bus port.
const BusOffset = 10000

// HTTPOffset is the distance from a client port to the HTTP port that is reserved with it.
const HTTPOffset = 1000

// ProxyOffset is the same for a proxy-port.
const ProxyOffset = 2000

// Client ports, and the bus ports above them, lie below the kernel's range for
// outgoing connections, so nothing takes one while its server is down.
const (
	firstPort = 10000
	portCount = 6000
)

const loopback = "127.0.0.1"

// Ports is a run of consecutive client ports that are free, as are their bus, HTTP and proxy ports.
type Ports struct {
	// First is the lowest port of the run.
	First int

	// A claim is a UDP socket on the client port, where servers use only TCP. It
	// keeps other test processes away, and ends when this one does.
	claims []net.PacketConn
}

// ReservePorts finds count consecutive ports and holds them until Release.
func ReservePorts(count int) (*Ports, error) {
	var err error
	for range 200 {
		ports := &Ports{First: firstPort + rand.IntN(portCount-count)}
		if err = ports.claim(count); err == nil {
			return ports, nil
		}
		ports.Release()
	}
	return nil, fmt.Errorf("found no %d free ports in a row: %w", count, err)
}

func (p *Ports) claim(count int) error {
	for port := p.First; port < p.First+count; port++ {
		for _, claimed := range []int{port, port + HTTPOffset, port + ProxyOffset} {
			claim, err := net.ListenPacket("udp", address(loopback, claimed))
			if err != nil {
				return err
			}
			p.claims = append(p.claims, claim)
		}
		for _, probed := range []int{port, port + HTTPOffset, port + ProxyOffset, port + BusOffset} {
			if err := probe(probed); err != nil {
				return fmt.Errorf("port %d: %w", probed, err)
			}
		}
	}
	return nil
}

// probe binds a port as a server would, but does not listen. A child that is forked meanwhile
// keeps the socket until its exec, and only one that listens would keep the server out.
func probe(port int) error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	syscall.CloseOnExec(socket)
	return errors.Join(
		syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: netip.MustParseAddr(loopback).As4()}),
		syscall.Close(socket))
}

// Release lets others reserve the ports.
func (p *Ports) Release() {
	for _, claim := range p.claims {
		_ = claim.Close()
	}
	p.claims = nil
}

func address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
