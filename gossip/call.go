package gossip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"
)

// maxFailure bounds the text of a Handler's error on the wire.
const maxFailure = 4 << 10

// Handler answers a Call, on a goroutine of its own. The caller may be of any
// cluster, and need not be admitted. The context ends when the caller gives up
// or the bus closes.
type Handler func(ctx context.Context, from Peer, request []byte) (reply []byte, err error)

// Handle makes handler answer the calls to a service, whose name is not empty.
func (b *Bus) Handle(service string, handler Handler) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.services[service] = handler
}

// Call sends one request, on a connection of its own, to whichever node has the
// bus address, and returns that node and its reply. The handshake must finish
// within Config.Timeout; the reply may take as long as ctx allows. Neither side
// enters the other in its address book.
func (b *Bus) Call(ctx context.Context, addr netip.AddrPort, service string, request []byte) (Peer, []byte, error) {
	if len(request) > maxMessage {
		return Peer{}, nil, fmt.Errorf("call %s: a request of %d bytes is over the limit of %d", addr, len(request), maxMessage)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.ctx, cancel)()

	s, peer, err := b.dial(ctx, netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port()), hello{Service: service})
	if err != nil {
		return Peer{}, nil, fmt.Errorf("call %s: %w", addr, err)
	}
	defer s.Close()
	defer closeWhenDone(ctx, s)()
	reply, err := exchange(s, request)
	if err != nil {
		return peer, nil, fmt.Errorf("call %s: %w", addr, cmp.Or(ctx.Err(), err))
	}
	return peer, reply, nil
}

func exchange(s *stream, request []byte) ([]byte, error) {
	if err := s.writeFrame(messageFrame, request); err != nil {
		return nil, err
	}
	kind, reply, err := readFrame(s, maxMessage)
	switch {
	case err != nil:
		return nil, err
	case kind == failureFrame:
		return nil, errors.New(string(reply))
	case kind != messageFrame:
		return nil, errMalformed
	}
	return reply, nil
}

func (b *Bus) serveCall(s *stream, from Peer, handler Handler) error {
	s.patience = b.timeout
	kind, request, err := readFrame(s, maxMessage)
	if err != nil {
		return err
	}
	if kind != messageFrame {
		return errMalformed
	}
	s.patience = 0
	_ = s.SetDeadline(time.Time{})
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	b.spawn(func() {
		// The caller sends nothing more, so this returns when either side closes.
		_, _ = s.in.ReadByte()
		cancel()
	})

	reply, err := handler(ctx, from, request)
	if err == nil && len(reply) > maxMessage {
		err = fmt.Errorf("a reply of %d bytes is over the limit of %d", len(reply), maxMessage)
	}
	if err != nil {
		kind, reply = failureFrame, []byte(err.Error())
		reply = reply[:min(len(reply), maxFailure)]
	}
	_ = s.SetWriteDeadline(time.Now().Add(b.timeout))
	return s.writeFrame(kind, reply)
}
