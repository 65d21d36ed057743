package web

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxConnections fits in the descriptors that the server keeps from its clients.
const maxConnections = 128

// connections bounds how many are open. Those that ask nothing give way, so that
// they cannot keep a probe out.
type connections struct {
	mu    sync.Mutex
	count int
	// quiet have no request under way. The one that has been so longest is first.
	quiet []net.Conn
	ended sync.WaitGroup
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // whose Close does not wait
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.quiet = slices.DeleteFunc(c.quiet, func(other net.Conn) bool { return other == conn })
	switch state {
	case http.StateNew:
		c.ended.Add(1)
		c.quiet = append(c.quiet, conn)
		if c.count++; c.count > maxConnections {
			_ = c.quiet[0].Close()
			c.quiet = c.quiet[1:]
		}
	case http.StateIdle:
		c.quiet = append(c.quiet, conn)
	case http.StateClosed, http.StateHijacked:
		c.count--
		c.ended.Done()
	case http.StateActive:
	}
}
