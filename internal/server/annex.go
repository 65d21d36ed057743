package server

import (
	"cmp"

	"shoal/internal/engine"
)

// Annex binds one more port, for an engine made by Engine.Annex. It gets one loop.
// Its clients count towards this server's maxclients and maxmemory-clients, and come
// under its protected mode. If anonymous, none of them logs in, so all keep the
// limits of a client that has yet to.
func (s *Server) Annex(engine *engine.Engine, port int, encrypted, anonymous bool) (*Server, error) {
	acceptor, err := s.Beside(port, encrypted)
	if err != nil {
		return nil, err
	}
	annex := newServer(acceptor, engine, s.logger)
	annex.host, annex.anonymous = s, anonymous
	return annex, nil
}

// main returns the server whose limits apply.
func (s *Server) main() *Server { return cmp.Or(s.host, s) }

// isGuest reports whether a connection has the limits of one that has not logged in.
// A parked client's user is its task's to read, and one that must log in is not parked.
func (s *Server) isGuest(c *conn) bool { return s.anonymous || c.task == nil && c.client.MustLogIn() }
