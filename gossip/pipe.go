package gossip

import (
	"context"
	"fmt"
	"net"
	"time"
)

// PipeHandler takes the far end of a DialPipe from an admitted node of this
// cluster, on a goroutine of its own. The connection is closed when it returns,
// or when the bus closes, which also ends the context.
type PipeHandler func(ctx context.Context, from Peer, conn net.Conn)

// HandlePipe makes handler take the pipes of a name, which is not empty.
func (b *Bus) HandlePipe(name string, handler PipeHandler) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pipes[name] = handler
}

// DialPipe opens a two-way stream of bytes to a node of this cluster, on a
// connection of its own. The bus neither frames it nor watches it for silence,
// and the caller must close it.
func (b *Bus) DialPipe(ctx context.Context, id, name string) (net.Conn, error) {
	s, err := b.dialNode(ctx, hello{To: id, Pipe: name})
	if err != nil {
		return nil, fmt.Errorf("connect to node %s: %w", id, err)
	}
	return s, nil
}

func (b *Bus) servePipe(s *stream, from Peer, handler PipeHandler) {
	_ = s.SetDeadline(time.Time{})
	handler(b.ctx, from, s)
}
