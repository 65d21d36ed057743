package cluster

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"shoal/gossip"
	"shoal/internal/base/broadcast"
	"shoal/internal/topology"
)

const (
	attemptsPipe = "attempts-1"
	// maxFrame is above the largest message of an attempt, and maxQueued bounds those that wait for one node.
	maxFrame  = 512 << 20
	maxQueued = 1 << 30
	// keptQueue bounds the buffers that a link keeps between messages.
	keptQueue = 1 << 20
)

// Recipient takes the messages of transactions across shards.
type Recipient interface {
	// Receive may keep data. An error ends the link.
	Receive(from topology.NodeID, data []byte) error
	// Lost says that messages to or from a node may have been lost.
	Lost(node topology.NodeID)
}

// Courier carries those messages, each after its length in four bytes, on one
// connection for each direction and pair of nodes. Unlike a channel of the bus, it
// takes messages of any size that a request can make, and tells of every loss.
type Courier struct {
	cluster   *Cluster
	recipient Recipient

	mu    sync.Mutex
	links map[topology.NodeID]*courierLink
}

type courierLink struct {
	queue []byte // guarded by Courier.mu
	grown broadcast.Wakeup
	stop  context.CancelFunc
}

// NewCourier returns a Courier that needs Deliver.
func (c *Cluster) NewCourier() *Courier {
	return &Courier{cluster: c, links: map[topology.NodeID]*courierLink{}}
}

// Deliver starts to give a recipient what other nodes send. It comes before any Send.
func (c *Courier) Deliver(to Recipient) {
	c.recipient = to
	c.cluster.bus.HandlePipe(attemptsPipe, func(_ context.Context, from gossip.Peer, conn net.Conn) {
		err := c.receive(topology.NodeID(from.ID), conn)
		c.cluster.log.Debug("A link for transactions ended", "from", from.ID, "error", err)
		to.Lost(topology.NodeID(from.ID))
	})
}

func (c *Courier) receive(from topology.NodeID, conn net.Conn) error {
	var header [4]byte
	for in := bufio.NewReaderSize(conn, 64<<10); ; {
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return err
		}
		size := binary.BigEndian.Uint32(header[:])
		if size > maxFrame {
			return fmt.Errorf("a message has %d bytes", size)
		}
		data := make([]byte, size)
		if _, err := io.ReadFull(in, data); err != nil {
			return err
		}
		if err := c.recipient.Receive(from, data); err != nil {
			return err
		}
	}
}

// Send queues what write appends. It never waits.
func (c *Courier) Send(to topology.NodeID, write func(dst []byte) []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.links[to]
	if l == nil {
		ctx, stop := context.WithCancel(c.cluster.ctx)
		l = &courierLink{grown: broadcast.NewWakeup(), stop: stop}
		c.links[to] = l
		c.cluster.spawn(func(context.Context) { c.keep(ctx, to, l) })
	}
	start := len(l.queue)
	l.queue = write(append(l.queue, 0, 0, 0, 0))
	if binary.BigEndian.PutUint32(l.queue[start:], uint32(len(l.queue)-start-4)); len(l.queue) > maxQueued {
		l.queue = nil
		l.stop()
	}
	l.grown.Send()
}

// keep runs a link until it breaks. The next Send makes another.
func (c *Courier) keep(ctx context.Context, to topology.NodeID, l *courierLink) {
	defer l.stop()
	dialing, cancel := context.WithTimeout(ctx, c.cluster.settings.Current().ClusterNodeTimeout)
	conn, err := c.cluster.bus.DialPipe(dialing, string(to), attemptsPipe)
	if cancel(); err == nil {
		var reading sync.WaitGroup
		reading.Go(func() { // Nothing comes this way, so a read ends only with the connection.
			_, _ = conn.Read(make([]byte, 1))
			l.stop()
		})
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		err = c.write(ctx, conn, l)
		l.stop()
		reading.Wait()
	}
	c.cluster.log.Debug("A link for transactions ended", "to", to, "error", err)
	c.mu.Lock()
	delete(c.links, to)
	c.mu.Unlock()
	c.recipient.Lost(to)
}

func (c *Courier) write(ctx context.Context, conn net.Conn, l *courierLink) error {
	var batch []byte
	for {
		select {
		case <-l.grown:
		case <-ctx.Done():
			return ctx.Err()
		}
		if cap(batch) > keptQueue {
			batch = nil
		}
		c.mu.Lock()
		batch, l.queue = l.queue, batch[:0]
		c.mu.Unlock()
		// A node whose host has gone takes nothing, and must not keep the link from being made anew.
		const leastRate = 1 << 20 // bytes a second
		_ = conn.SetWriteDeadline(time.Now().Add(c.cluster.Patience() + time.Duration(len(batch)/leastRate)*time.Second))
		if _, err := conn.Write(batch); err != nil {
			return err
		}
	}
}
