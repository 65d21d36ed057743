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

// callNode sends a request to a service of another node, and returns its reply.
func callNode[Reply, Request any](ctx context.Context, c *Cluster, id topology.NodeID, service string, request Request) (reply Reply, err error) {
	peer, found := c.bus.Lookup(string(id))
	if !found {
		return reply, fmt.Errorf("the bus address of node %s is not known yet", id)
	}
	_, data, err := c.bus.Call(ctx, peer.Addr, service, encode(request))
	if err != nil {
		return reply, err
	}
	return decode[Reply](data)
}

func (h host) Send(to topology.NodeID, m consensus.Message) {
	// A beat or a step goes to every node in a row, and is encoded once.
	last := &h.agreement.lastSent
	if m.Beat == nil && m.Step == nil || m.Beat != last.Beat || m.Step != last.Step {
		last.Message, last.encoded = m, encode(m)
	}
	h.agreement.channel.Send(string(to), last.encoded)
}

// callKey names a message that the core repeats until it has an effect. Only one copy
// is under way at a time: each takes a connection, and more would bury a slow node.
type callKey struct {
	to                                     netip.AddrPort
	greeting, answer, application, inquiry bool
}

func callKeyOf(to netip.AddrPort, m consensus.Message) (key callKey, repeated bool) {
	key = callKey{to, m.Greeting != nil, m.Greeting != nil && m.Greeting.Answer, m.Application != nil, m.Inquiry != nil}
	return key, key != callKey{to: to}
}

func (h host) SendTo(busAddress string, m consensus.Message) {
	addr, err := netip.ParseAddrPort(busAddress)
	if err != nil {
		return
	}
	a := &h.agreement
	key, repeated := callKeyOf(addr, m)
	if _, busy := a.underWay.Load(key); busy {
		return
	}
	select {
	case a.calls <- struct{}{}:
	default:
		return
	}
	if repeated {
		a.underWay.Store(key, nil)
	}
	h.spawn(func(ctx context.Context) {
		defer func() {
			a.underWay.Delete(key)
			<-a.calls
		}()
		ctx, cancel := context.WithTimeout(ctx, h.Patience())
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
