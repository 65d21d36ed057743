package storage

import (
	"sync"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/data/arena/index"
	"shoal/internal/data/value"
)

const (
	tidyEvery = time.Second
	// Compaction walks every table, so it waits until it can win this much, and
	// a sixteenth of the data.
	compactionWorth = 4 << 20
	// While walks have lately taken less than one part in restFactor of the time, it
	// also goes after this much, and a 256th of the data.
	leastWorth = 512 << 10
	restFactor = 100
	// restMemory is how long a rest, or the lack of one, counts.
	restMemory = time.Minute
)

// janitor frees large values, compacts the arena and returns pages to the system.
type janitor struct {
	wake, urge broadcast.Wakeup
	quit       chan struct{}
	running    sync.WaitGroup
	// restUntil is when the walks so far will have been made up for.
	restUntil time.Time

	mu sync.Mutex
	// tasks free memory, so what was allocated bounds them.
	tasks []func()
	// purge is that of the Purge that has yet to start, which later calls join.
	purge chan struct{}
}

func (j *janitor) start(k *Keyspace) {
	j.wake, j.urge, j.quit = broadcast.NewWakeup(), broadcast.NewWakeup(), make(chan struct{})
	j.running.Go(func() {
		for due := pulse.Next(tidyEvery); ; {
			select {
			case <-j.quit:
				return
			case <-j.wake:
				j.runTasks()
			case <-due:
				due = pulse.Next(tidyEvery)
				k.tidy()
			case <-j.urge:
				if k.arena.Waste()-k.accounting.stuck.Load() >= compactionWorth {
					k.compact(0)
				}
			}
		}
	})
}

func (j *janitor) stop() {
	close(j.quit)
	j.running.Wait()
}

func (j *janitor) later(task func()) {
	j.mu.Lock()
	j.tasks = append(j.tasks, task)
	j.mu.Unlock()
	j.wake.Send()
}

// hurry asks for a compaction now.
func (j *janitor) hurry() { j.urge.Send() }

func (j *janitor) runTasks() {
	j.mu.Lock()
	tasks := j.tasks
	j.tasks = nil
	j.mu.Unlock()
	for _, task := range tasks {
		task()
	}
}

// Purge frees what is waiting for that, compacts the arena and returns its free
// pages to the system. The channel is closed when that is done.
func (k *Keyspace) Purge() <-chan struct{} {
	j, done := &k.janitor, make(chan struct{})
	j.mu.Lock()
	if waiting := j.purge; waiting != nil {
		j.mu.Unlock()
		return waiting
	}
	j.purge = done
	j.mu.Unlock()
	j.later(func() {
		j.mu.Lock()
		j.purge = nil
		j.mu.Unlock()
		j.runTasks()
		k.compact(1)
		k.arena.Trim()
		k.arena.Trim() // the first has only aged the pages that were just freed
		close(done)
	})
	return done
}

func (k *Keyspace) tidy() {
	if size := k.arena.Allocated(); time.Now().Before(k.janitor.restUntil) {
		k.compact(max(compactionWorth, size/16))
	} else {
		k.arena.Settle(max(leastWorth, size/256), k.walk)
		k.compact(max(leastWorth, size/256))
	}
	k.arena.Trim()
}

// walk offers every block for relocation.
func (k *Keyspace) walk() {
	started := time.Now()
	for _, d := range k.inUse() {
		for s := range d.occupiedSlots(nil) {
			s.compact(&k.slots[s.id], k.heap(s.id))
		}
	}
	j := &k.janitor
	owed := min(max(j.restUntil.Sub(started), -restMemory), restMemory)
	j.restUntil = started.Add(owed + restFactor*time.Since(started))
}

// compact empties sparse spans, if that wins worth bytes.
func (k *Keyspace) compact(worth int64) {
	waste := k.arena.Waste()
	if waste < worth {
		k.accounting.stuck.Store(min(waste, k.accounting.stuck.Load()))
		return
	}
	walked := false
	gain := k.arena.Compact(worth, func() {
		walked = true
		k.walk()
	})
	if walked {
		k.accounting.stuck.Store(max(0, min(waste-gain, k.arena.Waste())))
	}
}

// compact offers a slot's blocks for relocation, locking it for a step at a time.
// It passes over a slot that stays locked, since writers may be waiting for it.
func (s *slot) compact(lock *slot, h *value.Heap) {
	for cursor, more := index.Hash(0), true; more; more = cursor != 0 {
		if !lock.lockPatiently() {
			return
		}
		if cursor = s.table.Compact(h, cursor); cursor == 0 && s.extra != nil {
			s.extra.compact(h)
		}
		lock.mu.Unlock()
	}
	var current *shared
	var cursor uint64
	for i := 0; lock.lockPatiently(); {
		if s.extra == nil || i >= len(s.extra.objects.list) {
			lock.mu.Unlock()
			return
		}
		o := s.extra.objects.list[i]
		if o != current {
			current, cursor = o, 0
		}
		if cursor = o.compact(cursor); cursor == 0 {
			i++
		}
		lock.mu.Unlock()
	}
}

func (s *shared) compact(cursor uint64) (next uint64) {
	if s == nil || s.pinned() {
		return 0
	}
	if o, ok := s.Object.(value.Compactable); ok {
		return o.Compact(cursor)
	}
	return 0
}
