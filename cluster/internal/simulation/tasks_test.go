package simulation

import (
	"time"

	"shoal/cluster/internal/shard"
)

// tasks holds what a process has queued, each queue's running task first.
type tasks [shard.Queues][]shard.Task

func (p *process) queue(task shard.Task) {
	q := task.Queue()
	if p.tasks[q] = append(p.tasks[q], task); len(p.tasks[q]) == 1 {
		p.runQueue(q)
	}
}

// runQueue ends the running task after any time: a lock or the disk may hold it up.
func (p *process) runQueue(q shard.Queue) {
	if p.flaw == controlWaits && p.isStuck(p.tasks[q][0]) {
		p.frozen = true
	}
	p.after(p.taskTime(), func() {
		task := p.tasks[q][0]
		if p.isStuck(task) {
			p.after(retryInterval, func() { p.runQueue(q) })
			return
		}
		p.finish(task)
		p.passGate()
		if p.tasks[q] = p.tasks[q][1:]; len(p.tasks[q]) > 0 {
			p.runQueue(q)
		}
		p.step()
	})
}

func (w *world) taskTime() time.Duration { return w.latency() / 4 }

func (p *process) isStuck(task shard.Task) bool {
	switch task.(type) {
	case shard.Store:
		return p.stalled[stores]
	case shard.Lead:
		return p.stalled[locks] || p.stalled[applies]
	}
	return p.stalled[locks]
}

func (p *process) finish(task shard.Task) {
	switch t := task.(type) {
	case shard.Store:
		p.stored = t.Stored
	case shard.Halt:
		p.leads = 0
		p.halt()
	case shard.Follow:
		p.follow(t.Master)
	case shard.Lead:
		p.lead(t.Term)
		p.leads = t.Term.Epoch
	}
}

func (p *process) pendingTasks() (pending [shard.Queues]int) {
	for q, tasks := range p.tasks {
		if p.flaw != tasksTakeNoTime {
			pending[q] = len(tasks)
		}
	}
	return pending
}
