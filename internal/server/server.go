// Package server owns the client connections: it accepts them, and its event
// loops turn their bytes into requests for the command engine and hold the
// replies at the gate. It may import the command package and all below it.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"shoal/internal/certs"
	"shoal/internal/command"
	"shoal/internal/config"
)

// Server serves clients on the bound addresses.
type Server struct {
	engine     *command.Engine
	logger     *slog.Logger
	certs      *certs.Store
	handshakes handshakes
	listeners  []listener
	loops      []*loop
	open       atomic.Int32  // connections
	next       atomic.Uint32 // the loop that gets the next connection
	// admitting makes counting a connection one step with checking maxclients.
	admitting        sync.Mutex
	failedHandshakes rate.Sometimes

	budget budget

	accepting, looping sync.WaitGroup
	// offLoop counts tasks, and the goroutines that took a connection over.
	offLoop sync.WaitGroup
	closing context.Context //nolint:containedctx // it lasts as long as the server
	cancel  context.CancelFunc
}

// Listen binds the addresses in the settings. Clients wait until Serve.
func Listen(engine *command.Engine, certificates *certs.Store, logger *slog.Logger) (_ *Server, err error) {
	s := &Server{engine: engine, certs: certificates, logger: logger}
	s.handshakes.turns, s.failedHandshakes.Interval = make(chan struct{}, maxHandshakes), time.Second
	s.closing, s.cancel = context.WithCancel(context.Background())
	s.budget.charges = map[*conn]charge{}
	if err := s.fitDescriptors(engine.Settings); err != nil {
		return nil, err
	}
	if s.listeners, err = listen(engine.Settings.Current()); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Addresses returns each bound address with the main port: see config.Settings.MainPort.
func (s *Server) Addresses() []netip.AddrPort {
	var addresses []netip.AddrPort
	for _, l := range s.listeners {
		if address := addrPort(l.Addr()); address.Port() != 0 && int(address.Port()) == s.engine.Settings.Current().MainPort() {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Endpoints describes all that the server listens on, for the log.
func (s *Server) Endpoints() []string {
	endpoints := make([]string, len(s.listeners))
	for i, l := range s.listeners {
		if endpoints[i] = l.Addr().String(); l.tls {
			endpoints[i] = "tls://" + endpoints[i]
		}
	}
	return endpoints
}

// Serve starts the event loops. The engine's commands must be installed.
func (s *Server) Serve() error {
	count := s.engine.Settings.Current().IOThreads
	if count == 0 {
		count = min(runtime.NumCPU(), runtime.GOMAXPROCS(0))
	}
	for range count {
		l, err := newLoop(s)
		if err != nil {
			return fmt.Errorf("cannot start an event loop: %w", err)
		}
		s.loops = append(s.loops, l)
		s.looping.Go(l.run)
	}
	for _, listener := range s.listeners {
		s.accepting.Go(func() { s.accept(listener) })
	}
	return nil
}

// Loops returns the number of event loops.
func (s *Server) Loops() int { return len(s.loops) }

// Close closes every connection, and waits for the commands that are under way.
func (s *Server) Close() {
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	s.cancel()
	s.accepting.Wait()
	for _, l := range s.loops {
		l.post(func() { l.stopping = true })
	}
	s.looping.Wait()
	s.offLoop.Wait()
}

const cannotAccept = "cannot accept clients; raise the limit on open files or lower maxclients"

// acceptPause is the wait after a failure such as running out of descriptors.
const acceptPause = 100 * time.Millisecond

func (s *Server) accept(from listener) {
	for failing := false; ; {
		socket, err := from.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil && from.tls {
			s.secure(socket)
		} else if err == nil {
			err = s.welcome(socket, nil)
		}
		if err != nil && !failing {
			s.logger.Warn(cannotAccept, "error", err)
		}
		if failing = err != nil; failing {
			time.Sleep(acceptPause)
		}
	}
}

const protectedMode = "-DENIED Shoal is running in protected mode, so it accepts clients only on the loopback interface. " +
	"Give it a password with '--requirepass'. Or, if the network is trusted, start it with '--protected-mode no', or send 'CONFIG SET protected-mode no' from its own host.\r\n"

// secure welcomes a connection once it has made its TLS handshake.
func (s *Server) secure(socket net.Conn) {
	end := s.handshakes.begin(socket)
	s.accepting.Go(func() {
		defer end()
		session := newSession(socket, s.certs.Server())
		if err := session.tls.HandshakeContext(s.closing); err != nil {
			// Anyone can cause this, as often as they like.
			if !errors.Is(err, io.EOF) && s.closing.Err() == nil {
				s.failedHandshakes.Do(func() { s.logger.Warn("a TLS handshake failed", "client", socket.RemoteAddr(), "error", err) })
			}
			_ = socket.Close()
		} else if err := s.welcome(socket, session); err != nil {
			s.failedHandshakes.Do(func() { s.logger.Warn(cannotAccept, "error", err) })
		}
	})
}

// welcome moves a connection from the runtime's poller to an event loop. session is nil without TLS.
func (s *Server) welcome(socket net.Conn, session *session) error {
	defer socket.Close()
	settings, remote, local := s.engine.Settings.Current(), addrPort(socket.RemoteAddr()), addrPort(socket.LocalAddr())
	s.admitting.Lock()
	defer s.admitting.Unlock()
	if refusal := s.refusal(settings, remote.Addr()); refusal != "" {
		s.engine.Stats.Rejected.Add(1)
		var to io.Writer = socket
		if session != nil {
			to = session.tls
		}
		_, _ = io.WriteString(to, refusal) // a new socket's buffer has room
		return nil
	}
	if tcp, ok := socket.(*net.TCPConn); ok {
		keepalive := settings.TCPKeepalive
		// This fails only if the client has gone already, which the loop will see.
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: keepalive > 0, Idle: keepalive, Interval: max(time.Second, keepalive/3), Count: 3})
	}

	c := &conn{session: session}
	if err := control(socket, func(fd int) (err error) {
		c.fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return err
	}); err != nil {
		return err
	}
	if session != nil {
		c.input.pending, c.ended = session.leaveSocket()
	}
	l := s.loops[int(s.next.Add(1))%len(s.loops)]
	s.open.Add(1)
	s.engine.Stats.Accepted.Add(1)
	l.post(func() { l.adopt(c, remote, local) })
	return nil
}

func (s *Server) forget(c *conn) {
	s.engine.Clients.Remove(c.client)
	s.open.Add(-1)
}

func (s *Server) refusal(settings *config.Settings, remote netip.Addr) string {
	switch {
	case int(s.open.Load()) >= settings.MaxClients:
		return "-ERR max number of clients reached\r\n"
	case settings.ProtectedMode && s.engine.Users.Default().Rules().NoPassword() && !remote.IsLoopback():
		return protectedMode
	}
	return ""
}
