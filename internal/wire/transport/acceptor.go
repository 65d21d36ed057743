// Package transport brings connections to an event loop. It owns the listeners,
// dialing, and TLS sessions on sockets that do not wait.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"shoal/internal/config"
	"shoal/internal/wire/certs"
)

// Host takes the connections of an Acceptor, which makes one call at a time.
type Host interface {
	// Refuse returns the reply that turns a client away, or "": see Refusal.
	Refuse(remote netip.Addr) string
	// Admit takes over a connection that was not refused.
	Admit(Arrival)
}

// Acceptor listens where the settings say.
type Acceptor struct {
	settings   *config.Store
	certs      *certs.Store
	logger     *slog.Logger
	host       Host
	handshakes handshakes
	listeners  []listener
	// admitting makes counting a connection one step with checking maxclients.
	admitting        sync.Mutex
	failedHandshakes rate.Sometimes

	accepting sync.WaitGroup
	closing   context.Context //nolint:containedctx // it lasts as long as the acceptor
	cancel    context.CancelFunc
}

// Listen binds the addresses in the settings. Clients wait until Accept.
func Listen(settings *config.Store, certificates *certs.Store, logger *slog.Logger) (*Acceptor, error) {
	if err := fitDescriptors(settings, logger); err != nil {
		return nil, err
	}
	return newAcceptor(settings, certificates, logger, settings.Current())
}

// Beside returns an Acceptor for one more TCP port on the same addresses.
func (a *Acceptor) Beside(port int, encrypted bool) (*Acceptor, error) {
	where := *a.settings.Current()
	if where.Port, where.TLSPort, where.UnixSocket = port, 0, ""; encrypted {
		where.Port, where.TLSPort = 0, port
	}
	return newAcceptor(a.settings, a.certs, a.logger, &where)
}

func newAcceptor(settings *config.Store, certificates *certs.Store, logger *slog.Logger, where *config.Settings) (_ *Acceptor, err error) {
	a := &Acceptor{settings: settings, certs: certificates, logger: logger}
	a.handshakes.turns, a.failedHandshakes.Interval = make(chan struct{}, maxHandshakes), time.Second
	a.closing, a.cancel = context.WithCancel(context.Background())
	if a.listeners, err = listen(where); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Accept starts to give connections to the host.
func (a *Acceptor) Accept(host Host) {
	a.host = host
	for _, listener := range a.listeners {
		a.accepting.Go(func() { a.accept(listener) })
	}
}

// Close stops listening. The host gets no call after it.
func (a *Acceptor) Close() {
	for _, listener := range a.listeners {
		_ = listener.Close()
	}
	a.cancel()
	a.accepting.Wait()
}

// Addresses returns each bound address with the main port: see config.Settings.MainPort.
func (a *Acceptor) Addresses() []netip.AddrPort {
	var addresses []netip.AddrPort
	for _, l := range a.listeners {
		if address := addrPort(l.Addr()); address.Port() != 0 && int(address.Port()) == a.settings.Current().MainPort() {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Endpoints describes all that it listens on, for the log.
func (a *Acceptor) Endpoints() []string {
	endpoints := make([]string, len(a.listeners))
	for i, l := range a.listeners {
		if endpoints[i] = l.Addr().String(); l.tls {
			endpoints[i] = "tls://" + endpoints[i]
		}
	}
	return endpoints
}

const cannotAccept = "cannot accept clients; raise the limit on open files or lower maxclients"

// acceptPause is the wait after a failure such as running out of descriptors.
const acceptPause = 100 * time.Millisecond

func (a *Acceptor) accept(from listener) {
	for failing := false; ; {
		socket, err := from.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil && from.tls {
			a.secure(socket)
		} else if err == nil {
			err = a.welcome(socket, nil)
		}
		if err != nil && !failing {
			a.logger.Warn(cannotAccept, "error", err)
		}
		if failing = err != nil; failing {
			time.Sleep(acceptPause)
		}
	}
}

// ProtectedMode is the refusal of protected-mode.
const ProtectedMode = "-DENIED Shoal is running in protected mode, so it accepts clients only on the loopback interface. " +
	"Give it a password with '--requirepass'. Or, if the network is trusted, start it with '--protected-mode no', or send 'CONFIG SET protected-mode no' from its own host.\r\n"

// secure welcomes a connection once it has made its TLS handshake.
func (a *Acceptor) secure(socket net.Conn) {
	end := a.handshakes.begin(socket)
	a.accepting.Go(func() {
		defer end()
		session := newSession(socket, a.certs.Server(), tls.Server)
		if err := session.tls.HandshakeContext(a.closing); err != nil {
			// Anyone can cause this, as often as they like.
			if !errors.Is(err, io.EOF) && a.closing.Err() == nil {
				a.failedHandshakes.Do(func() { a.logger.Warn("a TLS handshake failed", "client", socket.RemoteAddr(), "error", err) })
			}
			_ = socket.Close()
		} else if err := a.welcome(socket, session); err != nil {
			a.failedHandshakes.Do(func() { a.logger.Warn(cannotAccept, "error", err) })
		}
	})
}

// welcome gives a connection to the host, unless that refuses it. session is nil without TLS.
func (a *Acceptor) welcome(socket net.Conn, session *Session) error {
	defer socket.Close()
	a.admitting.Lock()
	defer a.admitting.Unlock()
	if refusal := a.host.Refuse(addrPort(socket.RemoteAddr()).Addr()); refusal != "" {
		var to io.Writer = socket
		if session != nil {
			to = session.tls
		}
		_, _ = io.WriteString(to, refusal) // a new socket's buffer has room
		return nil
	}
	if tcp, ok := socket.(*net.TCPConn); ok {
		keepalive := a.settings.Current().TCPKeepalive
		// This fails only if the client has gone already, which the loop will see.
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: keepalive > 0, Idle: keepalive, Interval: max(time.Second, keepalive/3), Count: 3})
	}
	arrival, err := detach(socket, session)
	if err == nil {
		a.host.Admit(arrival)
	}
	return err
}

// Refusal applies maxclients and protected-mode to one more client beside those
// that are open. noPassword says that the default user has none.
func Refusal(settings *config.Settings, open int, noPassword bool, remote netip.Addr) string {
	switch {
	case open >= settings.MaxClients:
		return "-ERR max number of clients reached\r\n"
	case settings.ProtectedMode && noPassword && !remote.IsLoopback():
		return ProtectedMode
	}
	return ""
}
