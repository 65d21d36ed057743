package gossip

import (
	"bytes"
	"errors"
	"net"
	"time"

	"shoal/internal/base/pulse"

	"github.com/hashicorp/memberlist"
)

const (
	// maxInbound bounds the connections served at once on each bound address.
	maxInbound = 16384
	maxPacket  = 64 << 10
	// socketRetry is the pause after an error such as running out of descriptors.
	socketRetry = 50 * time.Millisecond
	// memberlistByte opens each memberlist stream: the mark of its label.
	memberlistByte = 244
)

func (b *Bus) listen() {
	for _, tcp := range b.sockets.tcp {
		b.tasks.Go(func() { b.acceptStreams(tcp) })
	}
	for _, udp := range b.sockets.udp {
		b.tasks.Go(func() { b.readPackets(udp) })
	}
}

func (b *Bus) readPackets(udp *net.UDPConn) {
	buf := make([]byte, maxPacket)
	for {
		n, from, err := udp.ReadFrom(buf)
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			_ = pulse.SleepUntil(b.ctx, socketRetry, nil)
		case n > 0 && b.guard.opening() != nil:
			b.received.add(buf[:n])
			b.members.takePacket(&memberlist.Packet{Buf: bytes.Clone(buf[:n]), From: from, Timestamp: time.Now()})
		}
	}
}

func (b *Bus) acceptStreams(tcp *net.TCPListener) {
	inUse := make(chan struct{}, maxInbound)
	for {
		conn, err := tcp.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			b.log.Warn("cannot accept a connection on the cluster bus", "error", err)
			_ = pulse.SleepUntil(b.ctx, socketRetry, nil)
			continue
		}
		select {
		case inUse <- struct{}{}:
			identified := b.strangers.add(conn)
			b.tasks.Go(func() {
				defer func() { <-inUse }()
				b.serve(newTCPConn(conn), identified)
			})
		default:
			_ = conn.Close()
		}
	}
}

func (b *Bus) serve(conn net.Conn, identified func()) {
	defer conn.Close()
	defer identified()
	defer closeWhenDone(b.ctx, conn)()
	_ = conn.SetDeadline(time.Now().Add(b.timeout))
	s, err := b.guard.accept(conn)
	if err != nil {
		b.complain("Refused a connection on the cluster bus", addrPort(conn.RemoteAddr()), err)
		return
	}
	defer s.Close()
	first, err := s.in.Peek(1)
	if err != nil {
		return
	}
	if first[0] == memberlistByte {
		identified()
		b.members.serveStream(s)
	} else if err := b.serveNode(s, identified); err != nil {
		b.log.Debug("closed a connection on the cluster bus", "from", s.RemoteAddr(), "reason", err)
	}
}

func (b *Bus) serveNode(s *stream, identified func()) error {
	h, err := readGreeting[hello](s)
	identified()
	if err == nil {
		err = h.From.validate()
	}
	if err == nil {
		s.protocol, err = b.agree(h.Protocols)
		b.complain("Refused a connection on the cluster bus", addrPort(s.RemoteAddr()), err)
	}
	var serve func() error
	if err == nil {
		serve, err = b.route(s, h)
	}
	// Even a refusal says who this is, and which versions it speaks.
	w := welcome{From: b.Self(), Protocols: b.protocols, Standing: b.standing()}
	if err != nil {
		w.Refusal = err.Error()
	}
	if claimed, ok := errors.AsType[*claimedError](err); ok {
		w.Twin = &claimed.by
	}
	_ = s.SetDeadline(time.Now().Add(b.timeout)) // Vetting may have used up the first.
	if err := errors.Join(err, writeGreeting(s, w)); err != nil {
		return err
	}
	return serve()
}

var errNotReady = errors.New("not ready for this kind of message")

// route returns what serves a connection after the greetings, or why it is refused.
func (b *Bus) route(s *stream, h hello) (serve func() error, err error) {
	if h.Service == claimService {
		return func() error { return nil }, b.answerClaim(h)
	}
	b.mu.Lock()
	channel, handler, pipe := b.channels[h.Channel], b.services[h.Service], b.pipes[h.Pipe]
	b.mu.Unlock()
	switch {
	case b.standing() == starting:
		return nil, errNotReady
	case handler != nil:
		b.adoptLocalIP(s)
		if _, known := b.Lookup(h.From.ID); known && h.From.ID != b.Self().ID {
			_, err = b.vet(h.From)
		}
		return func() error { return b.serveCall(s, h.From, handler) }, err
	case channel != nil:
		serve = func() error { return channel.serve(s, h) }
	case pipe != nil:
		serve = func() error {
			b.servePipe(s, h.From, pipe)
			return nil
		}
	default:
		return nil, errNotReady
	}
	if err := b.refusal(h); err != nil {
		return nil, err
	}
	return serve, b.attach(s, h.From)
}

// refusal returns why a node may not use a link to this one, or nil.
func (b *Bus) refusal(h hello) error {
	switch self := b.Self(); {
	case h.To != self.ID:
		return errors.New("this is another node")
	case h.From.Cluster != self.Cluster:
		return errors.New("this node is in another cluster")
	case !b.admit(h.From.ID):
		return errors.New("this node does not admit the sender")
	}
	return nil
}
