package gossip

import (
	"container/list"
	"io"
	"sync"
)

const maxHandshakes = 1024

// strangers holds the incoming connections that have yet to say who they are. When
// it is full the oldest is closed, so that idle strangers keep no node out.
type strangers struct {
	mu      sync.Mutex
	waiting list.List // of io.Closer
}

// add returns the function that takes the connection out again, which may be called more than once.
func (s *strangers) add(conn io.Closer) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting.Len() == maxHandshakes {
		_ = s.waiting.Remove(s.waiting.Front()).(io.Closer).Close() //nolint:forcetypeassert // it holds nothing else
	}
	place := s.waiting.PushBack(conn)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.waiting.Remove(place)
	}
}
