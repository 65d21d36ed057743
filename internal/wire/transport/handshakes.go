package transport

import (
	"container/list"
	"net"
	"sync"
	"time"
)

const (
	maxHandshakes    = 1024
	handshakeTimeout = 10 * time.Second
	// crowdedTimeout replaces it while clients wait for a turn, so that
	// connections that stay silent cannot keep the others out.
	crowdedTimeout = time.Second
)

// handshakes bounds the TLS handshakes under way, in number and in time.
type handshakes struct {
	turns chan struct{}

	mu      sync.Mutex
	running list.List // of handshake, the oldest first
}

type handshake struct {
	socket net.Conn
	began  time.Time
}

// begin waits for a turn, which lasts until end is called, and sets the socket's deadline.
func (h *handshakes) begin(socket net.Conn) (end func()) {
	select {
	case h.turns <- struct{}{}:
	default:
		h.hurryOldest()
		h.turns <- struct{}{}
	}
	now := time.Now()
	_ = socket.SetDeadline(now.Add(handshakeTimeout)) // the handshake reports a closed socket
	h.mu.Lock()
	defer h.mu.Unlock()
	entry := h.running.PushBack(handshake{socket, now})
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.running.Remove(entry)
		<-h.turns
	}
}

func (h *handshakes) hurryOldest() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if entry := h.running.Front(); entry != nil {
		oldest := entry.Value.(handshake) //nolint:forcetypeassert // it holds nothing else
		_ = oldest.socket.SetDeadline(oldest.began.Add(crowdedTimeout))
	}
}
