package migration

import (
	"sync"
	"sync/atomic"
)

// chunks is a series of bytes in pieces that each fit a frame.
type chunks struct {
	list [][]byte
	size int64
}

func (c *chunks) write(p []byte) {
	c.size += int64(len(p))
	for len(p) > 0 {
		if n := len(c.list); n == 0 || len(c.list[n-1]) == maxFrame {
			// A trickle of writes must not take a whole frame's memory for each.
			c.list = append(c.list, make([]byte, 0, min(c.size, maxFrame)))
		}
		last := &c.list[len(c.list)-1]
		n := min(len(p), maxFrame-len(*last))
		*last, p = append(*last, p[:n]...), p[n:]
	}
}

// queue takes bytes from one goroutine to another. The first must bound size.
type queue struct {
	// size counts the bytes that were put and are not sent yet.
	size atomic.Int64
	// complete is set once nothing more will be put.
	complete atomic.Bool

	mu   sync.Mutex
	list []frame
}

type frame struct {
	kind    kind
	content []byte
}

// put empties c into the queue.
func (q *queue) put(c *chunks) {
	q.add(data, c.list)
	*c = chunks{}
}

// add appends a frame for each of the contents.
func (q *queue) add(k kind, contents [][]byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, content := range contents {
		q.size.Add(int64(len(content)))
		q.list = append(q.list, frame{k, content})
	}
}

// take returns a frame without content if the queue is empty.
func (q *queue) take() (f frame) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.list) > 0 {
		f, q.list[0], q.list = q.list[0], frame{}, q.list[1:]
	}
	return f
}
