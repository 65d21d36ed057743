package server

import (
	"cmp"
	"net/netip"

	"shoal/internal/engine"
	"shoal/internal/server/eventloop"
	"shoal/internal/wire/transport"
)

// ListenBeside binds one more port, which gets one loop. Its clients count towards
// this server's maxclients and maxmemory-clients, and come under its protected mode. If
// anonymous, none of them logs in, so all keep the limits of a client that has yet to.
func (s *Server) ListenBeside(port *engine.Port, number int, encrypted, anonymous bool) (*Server, error) {
	acceptor, err := s.Beside(number, encrypted)
	if err != nil {
		return nil, err
	}
	beside := newServer(acceptor, s.engine, s.logger)
	beside.port, beside.host, beside.anonymous = port, s, anonymous
	return beside, nil
}

// main returns the server whose limits apply.
func (s *Server) main() *Server { return cmp.Or(s.host, s) }

// isUnauthenticated reports whether a connection has the limits of one that has not logged in.
// A parked client's user is its task's to read, and one that must log in is not parked.
func (s *Server) isUnauthenticated(c *conn) bool {
	return s.anonymous || c.task == nil && c.client.MustLogIn()
}

// Budget returns the one that the server's clients come under, so that a proxy's can too.
func (s *Server) Budget() *eventloop.Budget { return &s.budget }

// CountProxied adds the clients of the node's proxy to those that count towards maxclients.
func (s *Server) CountProxied(change int32) { s.open.Add(change) }

// RefuseProxied is Refuse for such a client. It leaves a tenth of maxclients
// to the connections by which proxies pass their clients' requests on.
func (s *Server) RefuseProxied(remote netip.Addr) string {
	settings := s.engine.Settings.Current()
	return transport.Refusal(settings, int(s.open.Load())+settings.MaxClients/10, s.port.Users.Default().Rules().NoPassword(), remote)
}
