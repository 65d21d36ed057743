package proc

import (
	"slices"
	"strconv"
)

// EnableProxy gives a node a proxy-port from its next start.
func (s *Server) EnableProxy() error {
	s.Args = slices.Concat(s.Args, []string{"--proxy-port", strconv.Itoa(s.Port + ProxyOffset)})
	return nil // so that it can be a rig's Prepare
}

// Proxy returns that port as a server to send commands to. Its process is the node's.
func (s *Server) Proxy() *Server {
	proxy := *s
	proxy.Port += ProxyOffset
	return &proxy
}
