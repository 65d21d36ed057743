package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"shoal/cluster/internal/consensus"
	"shoal/gossip"
	"shoal/internal/base/version"
	"shoal/internal/topology"
)

const (
	// topologyService names both the channel within the cluster and the calls
	// from outside it.
	topologyService = "topology"
	// maxCalls bounds the calls under way. More are lost, and the core repeats them.
	maxCalls = 256
)

// encode returns the bus form of a message: the oldest protocol version that
// has the form, then JSON.
func encode[T any](message T) []byte {
	data, err := json.Marshal(message)
	if err != nil {
		panic(fmt.Errorf("encode %T: %w", message, err))
	}
	return append([]byte{byte(version.First)}, data...)
}

func decode[T any](data []byte) (message T, err error) {
	if len(data) == 0 {
		return message, errors.New("the message is empty")
	}
	if err := version.Protocols.Check(version.Protocol(data[0])); err != nil {
		return message, err
	}
	err = json.Unmarshal(data[1:], &message)
	return message, err
}

func (h host) Send(to topology.NodeID, m consensus.Message) {
	// A beat or a step goes to every node in a row, and is encoded once.
	last := &h.agreement.lastSent
	if m.Beat == nil && m.Step == nil || m.Beat != last.Beat || m.Step != last.Step {
		last.Message, last.encoded = m, encode(m)
	}
	h.agreement.channel.Send(string(to), last.encoded)
}

// errand names a message that the core repeats until it has an effect. Only one copy
// is under way at a time: each takes a connection, and more would bury a slow node.
type errand struct {
	to                                     netip.AddrPort
	greeting, answer, application, inquiry bool
}

func errandOf(to netip.AddrPort, m consensus.Message) (e errand, repeated bool) {
	e = errand{to, m.Greeting != nil, m.Greeting != nil && m.Greeting.Answer, m.Application != nil, m.Inquiry != nil}
	return e, e != errand{to: to}
}

func (h host) SendTo(busAddress string, m consensus.Message) {
	addr, err := netip.ParseAddrPort(busAddress)
	if err != nil {
		return
	}
	a := &h.agreement
	e, repeated := errandOf(addr, m)
	if _, underWay := a.errands.Load(e); underWay {
		return
	}
	select {
	case a.calls <- struct{}{}:
	default:
		return
	}
	if repeated {
		a.errands.Store(e, nil)
	}
	h.spawn(func(ctx context.Context) {
		defer func() {
			a.errands.Delete(e)
			<-a.calls
		}()
		ctx, cancel := context.WithTimeout(ctx, h.patience())
		defer cancel()
		peer, _, err := h.bus.Call(ctx, addr, topologyService, encode(m))
		if err != nil {
			h.log.Debug("A node did not answer", "error", err)
			return
		}
		h.learn(peer)
	})
}

// learn notes the address of a node that called or answered, if it is one of
// this cluster's. That is how a MEET finds nodes that have all moved.
func (c *Cluster) learn(peer gossip.Peer) {
	if c.Topology().Node(topology.NodeID(peer.ID)) != nil {
		c.bus.Learn(peer)
	}
}

func (c *Cluster) receive(from gossip.Peer, data []byte) {
	m, err := decode[consensus.Message](data)
	if err != nil {
		c.log.Debug("Dropped a message", "from", from.ID, "error", err)
		return
	}
	_ = c.enqueue(c.ctx, func(core *consensus.Core, now time.Duration) { c.deliver(core, now, from, m) })
}

func (c *Cluster) deliver(core *consensus.Core, now time.Duration, from gossip.Peer, m consensus.Message) {
	if len(c.agreement.inputs) > 0 {
		core.Gather(now, topology.NodeID(from.ID), m)
	} else {
		core.Receive(now, topology.NodeID(from.ID), m)
	}
}

func (c *Cluster) receiveCall(ctx context.Context, from gossip.Peer, data []byte) ([]byte, error) {
	m, err := decode[consensus.Message](data)
	if err != nil {
		return nil, err
	}
	c.learn(from)
	// A node that listens on every address learns its own from its first call.
	if m.Greeting != nil {
		m.Greeting.ReplyTo = from.Addr.String()
	}
	return nil, c.enqueue(ctx, func(core *consensus.Core, now time.Duration) {
		core.Configure(c.coreSettings())
		c.deliver(core, now, from, m)
	})
}

func (c *Cluster) linkChanged(id string, state gossip.State) {
	if state.Gone() {
		_ = c.enqueue(c.ctx, func(core *consensus.Core, now time.Duration) { core.Refused(now, topology.NodeID(id)) })
	}
}
