// Package server owns the client connections: it accepts them, and its event
// loops turn their bytes into requests for the engine and hold the
// replies at the gate. It may import engine and all below it.
package server

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"

	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/server/eventloop"
	"shoal/internal/wire/certs"
	"shoal/internal/wire/transport"
)

// Server serves clients on the bound addresses.
type Server struct {
	*transport.Acceptor
	engine *engine.Engine
	port   *engine.Port
	logger *slog.Logger
	loops  []*loop
	open   atomic.Int32  // connections
	next   atomic.Uint32 // the loop that gets the next connection

	budget eventloop.Budget
	// host and anonymous are set by ListenBeside.
	host      *Server
	anonymous bool
	waits     sharedWaits

	looping sync.WaitGroup
	// offLoop counts tasks, and the goroutines that took a connection over.
	offLoop sync.WaitGroup
	closing context.Context //nolint:containedctx // it lasts as long as the server
	cancel  context.CancelFunc
}

// Listen binds the addresses in the settings. Clients wait until Serve.
func Listen(engine *engine.Engine, certificates *certs.Store, logger *slog.Logger) (*Server, error) {
	acceptor, err := transport.Listen(engine.Settings, certificates, logger)
	if err != nil {
		return nil, err
	}
	return newServer(acceptor, engine, logger), nil
}

func newServer(acceptor *transport.Acceptor, engine *engine.Engine, logger *slog.Logger) *Server {
	s := &Server{Acceptor: acceptor, engine: engine, port: engine.Port, logger: logger}
	s.closing, s.cancel = context.WithCancel(context.Background())
	return s
}

// Serve starts the event loops and accepts clients.
func (s *Server) Serve() error {
	if err := s.StartLoops(); err != nil {
		return err
	}
	s.Accept(s)
	return nil
}

// StartLoops is Serve without Accept. The engine's commands must be installed.
func (s *Server) StartLoops() error {
	count := eventloop.Count(s.engine.Settings.Current().IOThreads)
	if s.host != nil {
		count = 1
	}
	for range count {
		l, err := newLoop(s)
		if err != nil {
			return err
		}
		s.loops = append(s.loops, l)
		s.looping.Go(l.run)
	}
	return nil
}

// Loops returns the number of event loops.
func (s *Server) Loops() int { return len(s.loops) }

// Poller names the system call that they wait in.
func (*Server) Poller() string { return eventloop.Poller }

// Close closes every connection, and waits for the commands that are under way.
func (s *Server) Close() {
	s.Acceptor.Close()
	s.cancel()
	for _, l := range s.loops {
		l.Post(l.Stop)
	}
	s.looping.Wait()
	s.offLoop.Wait()
}

func (s *Server) forget(c *conn) {
	s.port.Clients.Remove(&c.client.Client)
	s.main().open.Add(-1)
}

func (s *Server) refusal(settings *config.Settings, remote netip.Addr) string {
	return transport.Refusal(settings, int(s.open.Load()), s.port.Users.Default().Rules().NoPassword(), remote)
}

// Refuse is part of transport.Host.
func (s *Server) Refuse(remote netip.Addr) string {
	refusal := s.main().refusal(s.engine.Settings.Current(), remote)
	if refusal != "" {
		s.main().port.Stats.Rejected.Add(1)
	}
	return refusal
}

// Admit gives a connection to an event loop. It is part of transport.Host.
func (s *Server) Admit(a transport.Arrival) {
	l := s.loops[int(s.next.Add(1))%len(s.loops)]
	s.main().open.Add(1)
	s.port.Stats.Accepted.Add(1)
	l.Post(func() { l.adopt(a) })
}
