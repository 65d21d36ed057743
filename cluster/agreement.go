package cluster

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"shoal/cluster/internal/consensus"
	"shoal/gossip"
	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/topology"
)

// maxInputs bounds the queue in front of the consensus core. Senders wait.
const maxInputs = 1024

var errStopping = errors.New("the node is stopping")

// input is one call of the consensus core, at a time on its clock.
type input func(core *consensus.Core, now time.Duration)

// agreement runs the consensus core on one goroutine, with a real clock, disk
// and network.
type agreement struct {
	core    *consensus.Core
	writer  stateWriter
	started time.Time
	inputs  chan input
	channel *gossip.Channel
	// calls holds a token for each message on its way to a bare address.
	calls chan struct{}
	// underWay holds the callKey of each such message that has one.
	underWay sync.Map

	// halted is closed once the core has halted for the reason failure.
	halted  chan struct{}
	failure error

	// Only the core's goroutine uses these.
	waiting  map[consensus.Ticket]chan<- error
	lastSent struct {
		consensus.Message
		encoded []byte
	}

	lastQuorum atomic.Int64 // a time on the core's clock
	mu         sync.Mutex
	offsets    map[topology.NodeID]int64
}

func (c *Cluster) startAgreement(state consensus.State, rng *rand.Rand) (err error) {
	a := &c.agreement
	a.started, a.writer.write, a.writer.wrote = time.Now(), c.file.Save, broadcast.NewWakeup()
	a.inputs = make(chan input, maxInputs)
	a.halted = make(chan struct{})
	a.calls = make(chan struct{}, maxCalls)
	a.waiting = map[consensus.Ticket]chan<- error{}
	a.channel = c.bus.Open(topologyService, gossip.Callbacks{Receive: c.receive, Changed: c.linkChanged})
	c.bus.Handle(topologyService, c.receiveCall)
	settings := c.coreSettings()
	cfg := consensus.Config{Profile: settings.Profile, NodeTimeout: settings.NodeTimeout, Rand: rng, Log: c.log}
	cfg.Date = func() int64 { return time.Now().UnixMilli() }
	a.core, err = consensus.New(cfg, state, host{c}, 0)
	return err
}

func (c *Cluster) runAgreement(ctx context.Context) {
	a := &c.agreement
	timer, every := time.NewTimer(0), time.Duration(0)
	defer timer.Stop()
	for {
		if wanted := a.core.TickEvery(); every == 0 || wanted < every {
			every = wanted
			timer.Reset(pulse.Until(every))
		}
		if err := a.core.Err(); err != nil && a.failure == nil {
			a.failure = err
			close(a.halted)
		}
		c.publishStatus()
		select {
		case <-ctx.Done():
			a.core.Stop()
			return
		case in := <-a.inputs:
			in(a.core, time.Since(a.started))
		case <-timer.C:
			every = 0
			// Messages that waited behind a slow disk come first: they are not silence.
			for range len(a.inputs) {
				(<-a.inputs)(a.core, time.Since(a.started))
			}
			a.core.Configure(c.coreSettings())
			a.core.SetOffset(c.failover.offset())
			a.core.Tick(time.Since(a.started))
		}
	}
}

// Wait returns nil once the Cluster is closed. If the node meets a topology or a
// change that it cannot read, or loses its id to a twin, Wait says so at once, and
// the node must stop.
func (c *Cluster) Wait() error {
	select {
	case <-c.agreement.halted:
		return c.agreement.failure
	case <-c.bus.Lost():
	case <-c.ctx.Done():
	}
	return c.bus.Err()
}

func (c *Cluster) coreSettings() consensus.Settings {
	s, self := c.settings.Current(), c.bus.Self()
	settings := consensus.Settings{
		NodeTimeout: s.ClusterNodeTimeout,
		Access:      c.access(),
		Profile: topology.Profile{
			IP: self.Addr.Addr().String(), Port: int(self.ClientPort), BusPort: int(self.Addr.Port()),
			Hostname: self.Hostname, Zone: s.AvailabilityZone, Level: topology.Spoken,
		},
	}
	if p := &settings.Profile; s.TLSPort != 0 {
		if p.PlainPort, p.TLSPort = s.AnnouncedPorts(); s.MainPort() == s.TLSPort {
			p.Port = p.TLSPort
		}
	}
	if p, t := &settings.Profile, c.Topology(); t.Sentinel != "" { // only then does every node speak the level
		p.Priority = priority(s, t)
		if s.SentinelPort != 0 {
			p.SentinelPort = cmp.Or(s.SentinelAnnouncePort, s.SentinelPort)
		}
	}
	if s.ClusterAllowReplicaMigration {
		settings.MigrationBarrier = max(1, s.ClusterMigrationBarrier)
	}
	return settings
}

// publishStatus shares what the core knows beside the topology.
func (c *Cluster) publishStatus() {
	a := &c.agreement
	a.lastQuorum.Store(int64(a.core.LastQuorum()))
	a.mu.Lock()
	a.offsets = a.core.Offsets()
	a.mu.Unlock()
	v := *c.View()
	v.Leader, v.Split, v.leftover = a.core.Leader(), a.core.Split(), a.core.Leftover()
	if v != *c.View() {
		c.view.Store(new(v))
	}
}

// sinceQuorum returns how long the node has been out of touch with a majority
// of the voters.
func (c *Cluster) sinceQuorum() time.Duration {
	return time.Since(c.agreement.started) - time.Duration(c.agreement.lastQuorum.Load())
}

// enqueue passes an input to the core's goroutine.
func (c *Cluster) enqueue(ctx context.Context, in input) error {
	select {
	case c.agreement.inputs <- in:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.ctx.Done():
		return errStopping
	}
}

// ask runs a question on the core's goroutine, and waits for the answer.
func ask[T any](ctx context.Context, c *Cluster, question func(*consensus.Core, time.Duration) T) (T, error) {
	answer := make(chan T, 1)
	if err := c.enqueue(ctx, func(core *consensus.Core, now time.Duration) { answer <- question(core, now) }); err != nil {
		var none T
		return none, err
	}
	return await(ctx, c, answer)
}

func await[T any](ctx context.Context, c *Cluster, answer <-chan T) (value T, err error) {
	select {
	case value = <-answer:
	case <-ctx.Done():
		err = ctx.Err()
	case <-c.ctx.Done():
		err = errStopping
	}
	return value, err
}

// host is the Cluster as the consensus core sees it.
type host struct{ *Cluster }

func (h host) Applied(t *topology.Topology) {
	v := *h.View()
	old := v.Topology
	saved := h.agreement.writer.saved.Load()
	v.Self, v.Topology, v.leftover = saved.Self, t, saved.Leftover
	if core := h.agreement.core; core != nil { // it is nil for the stored topology
		v.Self, v.leftover, v.former = core.Self().ID, core.Leftover(), core.Former()
		v.Counters.add(v.Self, old, t)
	}
	h.view.Store(&v)
	h.updatePeers(&v, old)
	h.publishRoutes()
	h.watchers.notify()
	logChanges(h.log, old, t)
}

func (h host) Finished(ticket consensus.Ticket, err error) {
	if done, ok := h.agreement.waiting[ticket]; ok {
		delete(h.agreement.waiting, ticket)
		h.publishStatus()
		done <- err
	}
}
