package proc

import (
	"slices"
	"strconv"
)

// EnableHTTP gives Shoal an HTTP port from its next start.
func (s *Server) EnableHTTP() {
	s.Args = slices.Concat(s.Args, []string{"--http-port", strconv.Itoa(s.Port + HTTPOffset)})
}

// HTTPAddr returns the address of that port, as host:port.
func (s *Server) HTTPAddr() string { return address(s.Host, s.Port+HTTPOffset) }
