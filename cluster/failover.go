package cluster

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	"shoal/cluster/internal/shard"
	"shoal/gossip"
	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/replication"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// FailoverParts are the parts of a node that its failover drives.
type FailoverParts struct {
	// Replication must not have been started yet.
	Replication *replication.Replicator
	Log         *replog.Log
	Gate        *replog.Gate
	// Lineage returns a token that survives a restart only if the log has lost nothing.
	Lineage func() string
	// BadDisk reports, without waiting, whether the disk hangs, fails or is full.
	BadDisk func() bool
}

const (
	shardChannel = "shard"
	// maxShardEvents bounds the queue of events. When it is full, senders wait.
	maxShardEvents = 1024
)

// failover connects the shard protocol's machine to the rest of the node. Only the
// goroutine in run touches the machine. It takes no slot lock and touches no file:
// whatever does is a task in one of the queues.
type failover struct {
	FailoverParts
	c       *Cluster
	started time.Time
	channel *gossip.Channel
	acks    *shard.Acks
	status  atomic.Pointer[shard.Status]

	events     chan func()
	topologies <-chan struct{}
	// changed is sent when a link starts or stops counting, or a task ends.
	changed    broadcast.Wakeup
	queues     [shard.Queues]taskQueue
	takingOver atomic.Bool
	caughtUp   atomic.Bool
	loaded     atomic.Bool
	// setAside names the data that was last set aside.
	setAside atomic.Pointer[replog.Mark]

	// The rest belongs to run.
	machine *shard.Machine
	view    *View
	links   []shard.Progress
	// following is in force unless it is zero, and followed is its master's address.
	following    shard.Follow
	followed     string
	resumeWrites func()
	// operators wait for the outcome of CLUSTER FAILOVER, oldest first.
	operators []chan<- error
	// afterStep runs once the effects of the next step have been carried out.
	afterStep []func()
}

func newFailover(c *Cluster, parts FailoverParts) (*failover, error) {
	stored, err := c.file.ShardState()
	if err != nil {
		return nil, err
	}
	f := &failover{
		FailoverParts: parts,
		c:             c,
		started:       time.Now(),
		events:        make(chan func(), maxShardEvents),
		topologies:    c.Changes(),
		changed:       broadcast.NewWakeup(),
		view:          c.View(),
	}
	f.machine = shard.New(shardConfig(c.settings.Current(), f.view.Topology), f.view.Self, stored, f.view.Topology)
	f.status.Store(&shard.Status{})
	f.acks = shard.NewAcks(parts.Gate, f.changed.Send)
	for i := range f.queues {
		f.queues[i].added = broadcast.NewWakeup()
	}
	c.control.SetLease(f.started)
	parts.Replication.SetShard(shardHooks{f})
	if !f.view.Topology.IsMaster(f.view.Self) {
		parts.Replication.Halt() // so that it reports its role before it may follow
	}
	f.channel = c.bus.Open(shardChannel, gossip.Callbacks{Receive: f.receive, Changed: f.linkChanged})
	return f, nil
}

func priority(s *config.Settings, t *topology.Topology) topology.Priority {
	switch {
	case s.ClusterReplicaNoFailover:
		return topology.Abstains
	case t.Sentinel == "": // as in Redis, the replicas of a sharded cluster are equals
		return 1
	}
	return topology.Priority(s.ReplicaPriority)
}

func shardConfig(s *config.Settings, t *topology.Topology) shard.Config {
	cfg := shard.Config{NodeTimeout: s.ClusterNodeTimeout, Async: s.ClusterWriteAck == config.AckAsync, NoFailover: priority(s, t) == topology.Abstains}
	if s.MinReplicasMaxLag > 0 { // as in Redis, a lag of 0 turns the check off
		cfg.MinReplicas = s.MinReplicasToWrite
	}
	return cfg
}

// reconfigure returns once the machine has acted on the present settings.
func (f *failover) reconfigure() {
	_, _ = consult(f.c.ctx, f, func() struct{} { return struct{}{} })
}

func (f *failover) now() shard.Time { return time.Since(f.started) }

func (f *failover) run(ctx context.Context) {
	for i := range f.queues {
		f.c.spawn(func(ctx context.Context) { f.queues[i].run(ctx, f.changed) })
	}
	f.c.spawn(f.catchUp)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-f.events:
			event()
		case <-f.topologies:
		case <-f.changed:
		case <-timer.C:
		}
		// What has arrived is heard before anyone is judged silent.
		for range len(f.events) {
			(<-f.events)()
		}
		timer.Reset(min(f.step(ctx), pulse.Until(pulse.Period)))
	}
}

// Loaded tells that the node's files are loaded and replication has started, so that
// it can take a role.
func (c *Cluster) Loaded() {
	c.spawn(c.keepLevel)
	c.failover.loaded.Store(true)
	c.failover.changed.Send()
}

// catchUp ends once the node has every change that was committed before it started.
func (f *failover) catchUp(ctx context.Context) {
	for f.c.propose(ctx) != nil {
		if pulse.Sleep(ctx, pollInterval) != nil {
			return
		}
	}
	f.caughtUp.Store(true)
	f.changed.Send()
}

// step steps the machine, carries out its effects, and returns the time to the
// next step.
func (f *failover) step(ctx context.Context) time.Duration {
	caughtUp := f.caughtUp.Load() // before the view that it speaks of
	view := f.c.View()
	cfg := shardConfig(f.c.settings.Current(), view.Topology)
	cfg.BusAddress = f.c.bus.Self().Addr.String()
	if f.machine.Configure(cfg); view != f.view {
		f.view = view
		f.machine.Observe(view.Self, view.Topology)
	}
	effects, wait := f.machine.Step(f.now(), f.facts(caughtUp))
	status := f.machine.Status()
	if status != *f.status.Load() {
		f.status.Store(&status)
	}
	for _, effect := range effects {
		f.perform(ctx, effect)
	}
	// Only now does the gate wait for every member of a new epoch.
	if f.resumeWrites == nil {
		f.c.mover.lead(status.Leads)
	} else {
		f.c.mover.lead(0)
	}
	for _, effect := range effects {
		if task, ok := effect.(shard.Task); ok {
			f.queue(task)
		}
	}
	if master := f.view.Topology.Node(f.following.Master); master != nil && master.Address() != f.followed {
		f.queue(f.following)
	}
	for _, done := range f.afterStep {
		done()
	}
	f.afterStep = nil
	return wait
}

func (f *failover) facts(caughtUp bool) shard.Facts {
	facts := shard.Facts{CaughtUp: caughtUp, BadDisk: f.BadDisk(), SinceQuorum: f.c.sinceQuorum()}
	for i := range f.queues {
		facts.Pending[i] = f.queues[i].pending()
	}
	if f.loaded.Load() {
		facts.Lineage = f.Lineage()
	}
	f.links = f.acks.AppendProgress(f.links[:0])
	facts.LogEnd, facts.Released, facts.Links = f.Log.End(), f.Gate.Released(), f.links
	facts.Unapplied, facts.Diverged = f.Replication.Unapplied() > 0, f.Replication.Diverged()
	if history, whole := f.Replication.History(); whole {
		facts.Data = shard.RankOf(f.view.Topology.Node(f.view.Self).Shard, history.Current, f.c.keys.Counts().Keys > 0)
	}
	return facts
}

// tell queues an event for run.
func (f *failover) tell(ctx context.Context, event func()) error {
	select {
	case f.events <- event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-f.c.ctx.Done():
		return errStopping
	}
}

// consult runs an event, and returns its result once its effects have been
// carried out.
func consult[T any](ctx context.Context, f *failover, event func() T) (result T, err error) {
	done := make(chan T, 1)
	err = f.tell(ctx, func() {
		result := event()
		f.afterStep = append(f.afterStep, func() { done <- result })
	})
	if err != nil {
		return result, err
	}
	return await(ctx, f.c, done)
}

func (f *failover) receive(from gossip.Peer, payload []byte) {
	var message shard.Message
	if err := json.Unmarshal(payload, &message); err != nil {
		f.c.log.Warn("Dropped a malformed shard message", "from", from.ID, "error", err)
		return
	}
	_ = f.tell(f.c.ctx, func() { f.machine.Receive(f.now(), topology.NodeID(from.ID), message) })
}

func (f *failover) linkChanged(id string, state gossip.State) {
	_ = f.tell(f.c.ctx, func() { f.machine.Link(f.now(), topology.NodeID(id), state.Gone()) })
}

// passGate returns once all that has been written so far has passed the gate.
func (f *failover) passGate(ctx context.Context) error {
	ticket := replog.Ticket{Era: f.Gate.Era(), After: f.Log.End()}
	f.Log.Flush()
	return f.Gate.Wait(ctx, ticket)
}

// offset returns the node's replication offset.
func (f *failover) offset() int64 { return f.Log.History().Current.Offset }
