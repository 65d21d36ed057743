package cluster

import (
	"context"
	"sync"
	"time"

	"shoal/cluster/internal/shard"
	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/replication/replog"
	"shoal/slots"
)

// taskQueue runs tasks in order, on a goroutine of its own, so that the failover's
// never waits for them. Its length is bounded by the changes of the topology that
// arrive while one task is stuck.
type taskQueue struct {
	mu sync.Mutex
	// tasks begins with the one that is running.
	tasks []func(context.Context)
	added broadcast.Wakeup
}

func (q *taskQueue) add(task func(context.Context)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tasks = append(q.tasks, task)
	q.added.Send()
}

func (q *taskQueue) pending() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.tasks)
}

func (q *taskQueue) run(ctx context.Context, ended broadcast.Wakeup) {
	for ctx.Err() == nil {
		if q.pending() == 0 {
			select {
			case <-q.added:
			case <-ctx.Done():
			}
			continue
		}
		q.mu.Lock()
		task := q.tasks[0]
		q.mu.Unlock()
		if task(ctx); ctx.Err() != nil {
			return // it may not have done its work
		}
		q.mu.Lock()
		q.tasks = q.tasks[1:]
		q.mu.Unlock()
		ended.Send()
	}
}

// queue starts a task of the machine.
func (f *failover) queue(task shard.Task) {
	var work func(context.Context)
	switch t := task.(type) {
	case shard.Store:
		work = func(ctx context.Context) { f.store(ctx, t.Stored) }
	case shard.Halt:
		work = f.halt
	case shard.Follow:
		f.following = t
		f.followed = f.view.Topology.Node(t.Master).Address()
		address := f.followed
		work = func(context.Context) { f.Replication.Follow(address) }
	case shard.Lead:
		work = func(context.Context) { f.lead(t.Term) }
	case shard.Drain:
		work = f.drain
	}
	f.queues[task.Queue()].add(work)
}

// store tries until it succeeds.
func (f *failover) store(ctx context.Context, stored shard.Stored) {
	for {
		err := f.c.file.SaveShardState(stored)
		if err == nil {
			return
		}
		f.c.log.Error("Cannot write the cluster-config-file; this node can neither lead nor join its in-sync set until it can", "error", err)
		if pulse.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}

// lead admits the term's replicas only once the log has its first record.
func (f *failover) lead(term shard.Term) {
	f.Replication.Lead(term.ReplicationID(replog.NewID()))
	f.acks.Open(term)
}

// halt releases the gate last, since a migration would take that for its replicas' word.
func (f *failover) halt(ctx context.Context) {
	f.c.mover.settle(ctx)
	// A replica needs no lease, so its routes must no longer be a master's.
	f.c.publishRoutes()
	f.Replication.Halt()
	f.acks.Close()
}

// drain waits for a long script only for a lease. Its reply still has to pass the
// gate, in the era in which it started.
func (f *failover) drain(ctx context.Context) {
	f.c.mover.settle(ctx)
	ctx, cancel := context.WithTimeout(ctx, f.c.settings.Current().ClusterNodeTimeout/4)
	defer cancel()
	_ = f.c.keys.Quiesce(ctx, slots.Range{Last: slots.Count - 1}) // it only says that a script is left
	f.Log.Flush()
}
