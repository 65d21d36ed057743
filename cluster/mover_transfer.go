package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"shoal/gossip"
	"shoal/internal/replication/migration"
	"shoal/internal/topology"
)

// migrationPipe names the connections that carry slots. Each opens with the id of
// its migration, after a byte that gives the id's length.
const migrationPipe = "migration"

var errInDoubt = errors.New("a transaction across shards is in doubt in a slot that is to move")

// transfer is the one stream of a migration, at either end.
type transfer struct {
	topology.Migration
	stop func()
	// paused is closed once the slots are held, and ended once the stream is over.
	paused, ended chan struct{}

	sending atomic.Pointer[migration.Transfer]
	// arrivals hands the source's connection to a target that waits for it.
	arrivals chan net.Conn
	received atomic.Int64
}

func (m *mover) begin(job topology.Migration, carry func(context.Context, *transfer) error) {
	t := &transfer{Migration: job, paused: make(chan struct{}), ended: make(chan struct{}), arrivals: make(chan net.Conn)}
	t.stop = m.start(func(ctx context.Context) {
		err := carry(ctx, t)
		close(t.ended)
		m.tell(ctx, func() {
			if err != nil {
				m.machine.Broke(t.ID, err.Error())
			} else {
				m.machine.Finished(t.ID)
			}
		})
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.transfers[t.ID] = t
	m.opened.Fire()
}

func (m *mover) end(id topology.MigrationID) {
	m.transfers[id].stop()
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.transfers, id)
}

func (m *mover) transfer(id topology.MigrationID) *transfer {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.transfers[id]
}

func (m *mover) job(t *transfer) migration.Job {
	return migration.Job{
		Slots: t.Slots, Patience: m.c.settings.Current().ClusterNodeTimeout,
		Accesses: m.c.Topology().Speaks(topology.LevelShared),
	}
}

// awaitPause tells the machine that the stream is ready to end, and returns once
// the slots are held and no command runs in them.
func (m *mover) awaitPause(ctx context.Context, t *transfer) error {
	m.tell(ctx, func() { m.machine.Ready(t.ID) })
	if _, err := await(ctx, m.c, t.paused); err != nil {
		return err
	}
	// A script in one slot must not keep the others waiting.
	ctx, cancel := context.WithTimeout(ctx, m.c.settings.Current().ClusterNodeTimeout/2)
	defer cancel()
	if m.c.keys.Quiesce(ctx, t.Slots...) != nil {
		return errors.New("a long script is running in one of the slots")
	}
	if m.c.keys.AwaitOutcomes(ctx, t.Slots...) != nil {
		return errInDoubt
	}
	return nil
}

func (m *mover) send(ctx context.Context, t *transfer) error {
	conn, err := m.c.bus.DialPipe(ctx, string(t.Target.Master), migrationPipe)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Write(append([]byte{byte(len(t.ID))}, t.ID...)); err != nil {
		return err
	}
	sending := m.migrator.Send(ctx, conn, m.job(t))
	defer sending.Close()
	t.sending.Store(sending)
	select {
	case <-sending.CaughtUp():
	case <-sending.Done():
		return cmp.Or(sending.Err(), io.ErrUnexpectedEOF)
	}
	if err := m.awaitPause(ctx, t); err != nil {
		return err
	}
	if err := m.c.failover.passGate(ctx); err != nil {
		return fmt.Errorf("wait for the source's replicas: %w", err)
	}
	if err := m.c.handOn(ctx, t.Target.Shard, t.Slots, true); err != nil {
		return err
	}
	return sending.Finish(ctx)
}

func (m *mover) receive(ctx context.Context, t *transfer) error {
	if err := m.preserve(ctx, t.Slots, "they were in slots that this node did not own, and a move brought in the owner's"); err != nil {
		return err
	}
	select {
	case conn := <-t.arrivals:
		job := m.job(t)
		job.Received = &t.received
		job.Finishing = func(ctx context.Context) error { return m.awaitPause(ctx, t) }
		return m.migrator.Receive(ctx, conn, job)
	case <-time.After(m.c.Patience()):
		return errors.New("the source did not connect to the target")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// accept gives a connection to the migration that it names, and to no other. The
// source may have seen the migration open before this node has.
func (m *mover) accept(ctx context.Context, from gossip.Peer, conn net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, m.c.Patience())
	defer cancel()
	id, err := readMigrationID(conn, m.c.Patience())
	var t *transfer
	for err == nil {
		opened := m.opened.Next()
		if t = m.transfer(id); t != nil {
			break
		}
		_, err = await(ctx, m.c, opened)
	}
	if err != nil || string(t.Source.Master) != from.ID {
		m.c.log.Debug("Refused the stream of a migration that is not awaited", "from", from.ID, "error", err)
		return
	}
	select {
	case t.arrivals <- conn:
		<-t.ended
	case <-ctx.Done():
	}
}

func readMigrationID(conn net.Conn, patience time.Duration) (topology.MigrationID, error) {
	var length [1]byte
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	if _, err := io.ReadFull(conn, length[:]); err != nil {
		return "", err
	}
	id := make([]byte, length[0])
	if _, err := io.ReadFull(conn, id); err != nil {
		return "", err
	}
	return topology.MigrationID(id), conn.SetReadDeadline(time.Time{})
}
