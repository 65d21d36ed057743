// Package server owns the client connections: it accepts them, and its event
// loops turn their bytes into requests for the command engine and hold the
// replies at the gate. It may import the command package and all below it.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"shoal/internal/command"
	"shoal/internal/config"
)

// Server serves clients on the bound addresses.
type Server struct {
	engine    *command.Engine
	logger    *slog.Logger
	listeners []*net.TCPListener
	loops     []*loop
	open      atomic.Int32  // connections
	next      atomic.Uint32 // the loop that gets the next connection

	accepting, looping sync.WaitGroup
	// offLoop counts tasks, and the goroutines that took a connection over.
	offLoop sync.WaitGroup
	closing context.Context //nolint:containedctx // it lasts as long as the server
	cancel  context.CancelFunc
}

// Listen binds the addresses in the settings. Clients wait until Serve.
func Listen(engine *command.Engine, logger *slog.Logger) (*Server, error) {
	s := &Server{engine: engine, logger: logger}
	s.closing, s.cancel = context.WithCancel(context.Background())
	if err := s.listen(engine.Settings.Current()); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) listen(settings *config.Settings) error {
	if settings.Port == 0 {
		return errors.New("port is 0, so no client could connect; choose a port")
	}
	for _, bind := range settings.Bind {
		host, optional := strings.CutPrefix(bind, "-")
		listener, err := listenOn(host, settings)
		switch {
		case err == nil:
			s.listeners = append(s.listeners, listener)
		case optional && (errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT)):
		default:
			return fmt.Errorf("cannot listen on port %d of bind address %q: %w", settings.Port, host, err)
		}
	}
	if len(s.listeners) == 0 {
		return errors.New("this machine has none of the addresses in bind")
	}
	return nil
}

func listenOn(host string, settings *config.Settings) (*net.TCPListener, error) {
	network := "tcp4"
	if strings.Contains(host, ":") {
		network = "tcp6"
	}
	address, err := net.ResolveTCPAddr(network, net.JoinHostPort(strings.TrimSuffix(host, "*"), strconv.Itoa(settings.Port)))
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP(network, address)
	if err != nil {
		return nil, err
	}
	if err := control(listener, func(fd int) error { return unix.Listen(fd, settings.TCPBacklog) }); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func control(socket syscall.Conn, use func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}

// Addresses returns what the server listens on.
func (s *Server) Addresses() []netip.AddrPort {
	var addresses []netip.AddrPort
	for _, listener := range s.listeners {
		addresses = append(addresses, addrPort(listener.Addr()))
	}
	return addresses
}

func addrPort(address net.Addr) netip.AddrPort {
	tcp := address.(*net.TCPAddr).AddrPort() //nolint:forcetypeassert // every socket here is TCP
	return netip.AddrPortFrom(tcp.Addr().Unmap(), tcp.Port())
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
	s.accepting.Wait()
	s.cancel()
	for _, l := range s.loops {
		l.post(func() { l.stopping = true })
	}
	s.looping.Wait()
	s.offLoop.Wait()
}

// acceptPause is the wait after a failure such as running out of descriptors.
const acceptPause = 100 * time.Millisecond

func (s *Server) accept(listener *net.TCPListener) {
	for failing := false; ; {
		socket, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			err = s.welcome(socket)
		}
		if err != nil && !failing {
			s.logger.Warn("cannot accept clients; raise the limit on open files or lower maxclients", "error", err)
		}
		if failing = err != nil; failing {
			time.Sleep(acceptPause)
		}
	}
}

const protectedMode = "-DENIED Shoal is running in protected mode, so it accepts clients only on the loopback interface. " +
	"If the network is trusted, start it with '--protected-mode no', or send 'CONFIG SET protected-mode no' from its own host.\r\n"

// welcome moves a connection from the runtime's poller to an event loop.
func (s *Server) welcome(socket *net.TCPConn) error {
	defer socket.Close()
	settings, remote, local := s.engine.Settings.Current(), addrPort(socket.RemoteAddr()), addrPort(socket.LocalAddr())
	if refusal := s.refusal(settings, remote.Addr()); refusal != "" {
		s.engine.Stats.Rejected.Add(1)
		_, _ = socket.Write([]byte(refusal)) // a new socket's buffer has room
		return nil
	}
	keepalive := settings.TCPKeepalive
	// This fails only if the client has gone already, which the loop will see.
	_ = socket.SetKeepAliveConfig(net.KeepAliveConfig{Enable: keepalive > 0, Idle: keepalive, Interval: max(time.Second, keepalive/3), Count: 3})

	c := &conn{}
	if err := control(socket, func(fd int) (err error) {
		c.fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return err
	}); err != nil {
		return err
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
	case settings.ProtectedMode && !remote.IsLoopback():
		return protectedMode
	}
	return ""
}
