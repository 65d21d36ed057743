package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"shoal/cluster/internal/move"
	"shoal/internal/base/broadcast"
	"shoal/internal/replication/migration"
	"shoal/internal/topology"
)

// mover connects the machine that moves whole slots to the rest of the node. Only
// the goroutine in run touches the machine.
type mover struct {
	c          *Cluster
	migrator   *migration.Migrator
	started    time.Time
	events     chan func()
	topologies <-chan struct{}

	// mu guards transfers, which only run changes.
	mu        sync.Mutex
	transfers map[topology.MigrationID]*transfer
	opened    broadcast.Signal

	shares catalogShares

	// epoch is that in which this process may write to the log, or 0.
	epoch   atomic.Uint64
	changed broadcast.Wakeup

	// The rest belongs to run.
	machine  move.Machine
	stopDrop func()
}

func newMover(c *Cluster, migrator *migration.Migrator) *mover {
	m := &mover{
		c:          c,
		migrator:   migrator,
		started:    time.Now(),
		events:     make(chan func()),
		topologies: c.Changes(),
		changed:    broadcast.NewWakeup(),
		transfers:  map[topology.MigrationID]*transfer{},
	}
	c.bus.HandlePipe(migrationPipe, m.accept)
	c.bus.HandlePipe(catalogPipe, m.acceptCatalog)
	return m
}

func (m *mover) run(ctx context.Context) {
	var timer <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-m.events:
			event()
		case <-m.topologies:
			m.shareWithImporters()
		case <-m.changed:
		case <-timer:
		}
		timer = nil
		if wait := m.step(); wait > 0 {
			timer = time.After(wait)
		}
	}
}

// tell has run carry out an event, unless ctx ends first. The channel has no
// buffer, so a task that has been stopped has no event on its way.
func (m *mover) tell(ctx context.Context, event func()) {
	if ctx.Err() != nil {
		return
	}
	select {
	case m.events <- event:
	case <-ctx.Done():
	}
}

// lead sets epoch, and does not wait.
func (m *mover) lead(epoch uint64) {
	if m.epoch.Swap(epoch) != epoch {
		m.changed.Send()
	}
}

// settle returns once no migration writes that the last lead has ruled out.
func (m *mover) settle(ctx context.Context) {
	done := make(chan struct{})
	m.tell(ctx, func() {
		m.step()
		close(done)
	})
	_, _ = await(ctx, m.c, done)
}

func (m *mover) step() time.Duration {
	v := m.c.View()
	effects, wait := m.machine.Step(move.Facts{
		Now: time.Since(m.started), NodeTimeout: m.c.settings.Current().ClusterNodeTimeout,
		Self: v.Self, Topology: v.Topology, Leads: m.epoch.Load(),
	})
	for _, effect := range effects {
		m.perform(effect)
	}
	return wait
}

func (m *mover) perform(effect move.Effect) {
	switch e := effect.(type) {
	case move.Send:
		m.begin(e.Migration, m.send)
	case move.Receive:
		m.begin(e.Migration, m.receive)
	case move.Hold:
		m.c.reroute(func(r *router) { r.paused[e.Migration.ID] = e.Migration.Slots })
	case move.Finish:
		close(m.transfers[e.ID].paused)
	case move.Stop:
		m.end(e.ID)
	case move.Release:
		m.c.reroute(func(r *router) { delete(r.paused, e.ID) })
	case move.Drop:
		m.stopDrop = m.start(func(ctx context.Context) { m.drop(ctx, e.Slots) })
	case move.StopDrop:
		m.stopDrop()
	case move.Propose:
		m.c.submit(dated(e.Change))
	}
}

// start runs a task. The function that it returns ends the task and waits for it.
func (m *mover) start(task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(m.c.ctx)
	done := make(chan struct{})
	if !m.c.spawn(func(context.Context) {
		defer close(done)
		defer cancel()
		task(ctx)
	}) {
		close(done)
	}
	return func() {
		cancel()
		<-done
	}
}

func (m *mover) drop(ctx context.Context, set topology.SlotSet) {
	err := m.empty(ctx, set)
	if err == nil {
		err = m.c.failover.passGate(ctx)
	}
	m.tell(ctx, func() {
		if m.machine.Dropped(err == nil); err != nil {
			m.c.log.Warn("Cannot yet drop the copy that a migration left", "slots", set.Len(), "error", err)
		} else {
			m.c.log.Info("Dropped the copy that a migration left", "slots", set.Len())
		}
	})
}

// dated adds the wall clock's time, which the machine does not know, to a change
// that ends a migration.
func dated(change topology.Change) topology.Change {
	switch c := change.(type) {
	case topology.CommitMigration:
		c.At = time.Now().UnixMilli()
		return c
	case topology.AbortMigration:
		c.At = time.Now().UnixMilli()
		return c
	}
	return change
}
