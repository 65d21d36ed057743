package crossshard

import (
	"bytes"
	"container/list"
	"sync"
	"time"

	"shoal/internal/engine/twophase"
	"shoal/internal/engine/watch"
	"shoal/internal/topology"
	"shoal/internal/wire/resp"
)

// pollWaiters is how often a blocked command looks by itself, in case its wake was lost.
const pollWaiters = time.Second

// watchID names a watch that this node keeps for a home, which is "" for itself.
type watchID struct {
	home topology.NodeID
	seq  uint64
}

// keptWatch is such a watch. One that is lost, with a link or a master, is begun afresh
// by the next WATCH, and its serial number tells the checks of the earlier ones.
type keptWatch struct {
	*watch.Set
	serial uint64
}

// watchFor returns the watch of a step, which may have no Set. An Await starts its watch afresh.
func (s *Service) watchFor(b *branch, step *Step) keptWatch {
	s.lock()
	defer s.unlock()
	id := watchID{b.home, step.Watch}
	if step.Kind == Await && s.watches[id].Broken() {
		s.dropWatch(id)
	}
	if s.watches[id].Set == nil && step.Kind != Check && !b.ended {
		s.watches[id] = keptWatch{s.Watches.NewSet(), s.seq.Add(1)}
		if step.Kind == Await {
			s.watches[id].OnBreak = func() { s.wakeHome(id) }
		}
	}
	return s.watches[id]
}

// runStep returns the reply of a step. That of one on a watch is the watch's serial number.
func (s *Service) runStep(b *branch, step *Step) ([]byte, error) {
	if step.Kind == Command {
		return b.Run(step, nil)
	}
	watched := s.watchFor(b, step)
	// This comes before the routes, since a watch breaks when its slot leaves.
	if step.Kind == Check && (watched.serial != step.serial || watched.Broken()) {
		return nil, ErrChanged
	}
	_, err := b.Run(step, watched.Set)
	var reply resp.Writer
	reply.Int(int64(watched.serial))
	return reply.Buf, err
}

// wakeHome is called under the locks of slots and of watches, and so takes none of the Service's.
func (s *Service) wakeHome(id watchID) {
	if id.home == "" {
		s.waiters.wake(id.seq)
	} else {
		s.Courier.Send(id.home, (&message{Message: twophase.Message{Kind: wake, ID: twophase.ID{Seq: id.seq}}}).append)
	}
}

// dropWatch needs the lock.
func (s *Service) dropWatch(id watchID) {
	s.watches[id].Close()
	delete(s.watches, id)
}

// Watcher is one client's watches, on any shards. Its zero value has none.
type Watcher struct {
	service *Service
	seq     uint64
	// nodes have been sent one of its steps.
	nodes []topology.NodeID
	// checks has a step for each slot of each WATCH.
	checks []Step
	// Size is about how many bytes the watches take.
	Size int
}

// Watching reports whether a transaction must check any watch.
func (w *Watcher) Watching() bool { return w != nil && len(w.checks) > 0 }

// Keep takes a Watch step of an attempt that has committed, for the transaction to check.
func (w *Watcher) Keep(step *Step) {
	check := Step{Kind: Check, DB: step.DB, Watch: step.Watch, serial: uint64(step.Reply.Int()), Asking: step.Asking, Shard: step.Shard}
	for _, key := range step.Args {
		check.Args, w.Size = append(check.Args, bytes.Clone(key)), w.Size+watch.Overhead+len(key)
	}
	w.checks = append(w.checks, check)
}

// Close ends the watches, wherever they are.
func (w *Watcher) Close() {
	if w == nil || w.service == nil {
		return
	}
	s := w.service
	for _, node := range w.nodes {
		if node != "" {
			s.Courier.Send(node, (&message{Message: twophase.Message{Kind: unwatch, ID: twophase.ID{Seq: w.seq}}}).append)
			continue
		}
		s.lock()
		s.dropWatch(watchID{"", w.seq})
		s.unlock()
	}
	*w = Watcher{}
}

// Waiter is a blocked command whose keys are on several shards. Of those that wait for the
// same, only the first is woken, so that they are served in order and do not fight over one element.
type Waiter struct {
	Watcher
	wake   func()
	name   string
	place  *list.Element
	looked time.Duration
}

// waiters has a lock of its own, which is taken last.
type waiters struct {
	mu      sync.Mutex
	byWatch map[uint64]*Waiter
	queues  map[string]*list.List
}

// NewWaiter queues a command behind the others of that name. wake must not wait. The Waiter must be ended with Leave.
func (s *Service) NewWaiter(name string, wake func()) *Waiter {
	w := &Waiter{Watcher: Watcher{service: s, seq: s.seq.Add(1)}, wake: wake, name: name, looked: s.now()}
	all := &s.waiters
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.queues[name] == nil {
		all.queues[name] = list.New()
	}
	w.place, all.byWatch[w.seq] = all.queues[name].PushBack(w), w
	return w
}

// IsFirst reports whether the Waiter must watch its keys. If not, it is woken once it is.
func (w *Waiter) IsFirst() bool {
	all := &w.service.waiters
	all.mu.Lock()
	defer all.mu.Unlock()
	return w.place.Prev() == nil
}

// GiveWay sends a first Waiter to the back, since the others may not need the shard that it cannot
// reach. If all are stuck they take turns, each of which lasts as long as Transact's patience.
func (w *Waiter) GiveWay() {
	all := &w.service.waiters
	all.mu.Lock()
	defer all.mu.Unlock()
	if queue := all.queues[w.name]; w.place.Prev() == nil && queue.Len() > 1 {
		queue.MoveToBack(w.place)
		first(queue).wake()
	}
}

// Leave gives the next Waiter its turn.
func (w *Waiter) Leave() {
	all := &w.service.waiters
	all.mu.Lock()
	queue, wasFirst := all.queues[w.name], w.place.Prev() == nil
	delete(all.byWatch, w.seq)
	if queue.Remove(w.place); queue.Len() == 0 {
		delete(all.queues, w.name)
	} else if wasFirst {
		first(queue).wake()
	}
	all.mu.Unlock()
	w.Close()
}

func first(queue *list.List) *Waiter {
	return queue.Front().Value.(*Waiter) //nolint:forcetypeassert // queues hold only waiters
}

func (all *waiters) wake(seq uint64) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if w := all.byWatch[seq]; w != nil {
		w.wake()
	}
}

func (all *waiters) review(now time.Duration) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, queue := range all.queues {
		if w := first(queue); now-w.looked >= pollWaiters {
			w.looked = now
			w.wake()
		}
	}
}
