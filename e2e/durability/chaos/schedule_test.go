package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"shoal/internal/topology"
)

const (
	// So many of each may be under way at once.
	accidentsAtOnce, operationsAtOnce = 3, 2
	// Some faults cause a failover, some do not, and some end in the middle of one.
	longestFault = 5 * nodeTimeout / 2
	// Without pauses the cluster would rarely serve, and have little to lose.
	longestPause = 3 * nodeTimeout
)

// kind is a kind of fault.
type kind struct {
	name string
	// weight is how often it comes up in one pass over its list.
	weight int
	// run does the harm and undoes it. An error other than errNoEffect fails the test.
	run func(*fault) error
}

// errNoEffect ends a fault that found no victim, or that the cluster refused.
var errNoEffect = errors.New("no effect")

// deck deals shuffled kinds, so that even a short run has them all.
type deck struct {
	kinds, left []kind
	dice        *rand.Rand
}

func newDeck(kinds []kind, wanted *regexp.Regexp, seed, stream uint64) deck {
	return deck{
		kinds: slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return !wanted.MatchString(k.name) }),
		dice:  rand.New(rand.NewPCG(seed, stream)),
	}
}

func (d *deck) deal() kind {
	if len(d.left) == 0 {
		for _, k := range d.kinds {
			d.left = append(d.left, slices.Repeat([]kind{k}, k.weight)...)
		}
		d.dice.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
	}
	k := d.left[0]
	d.left = d.left[1:]
	return k
}

type schedule struct {
	cluster  *cluster
	timeline timeline

	mu                    sync.Mutex
	accidents, operations deck
	dealt                 int
	tally                 map[string]int
}

func newSchedule(c *cluster, seed uint64, wanted *regexp.Regexp) *schedule {
	return &schedule{
		cluster: c, tally: map[string]int{},
		accidents:  newDeck(accidents, wanted, seed, 1),
		operations: newDeck(operations, wanted, seed, 2),
	}
}

// strike starts faults for some time, and returns once all are undone.
func (s *schedule) strike(length time.Duration) error {
	round, cancel := context.WithTimeout(context.Background(), length)
	defer cancel()
	group, round := errgroup.WithContext(round)
	for d, atOnce := range map[*deck]int{&s.accidents: accidentsAtOnce, &s.operations: operationsAtOnce} {
		for range atOnce {
			group.Go(func() (err error) {
				for err == nil && round.Err() == nil && len(d.kinds) > 0 {
					err = s.play(round, d)
				}
				return err
			})
		}
	}
	return group.Wait()
}

func (s *schedule) play(round context.Context, d *deck) error {
	s.mu.Lock()
	s.dealt++
	k := d.deal()
	f := &fault{cluster: s.cluster, timeline: &s.timeline, name: fmt.Sprintf("#%d %s", s.dealt, k.name), dice: rand.New(rand.NewPCG(d.dice.Uint64(), 0))}
	s.mu.Unlock()

	f.view = f.survey()
	err := k.run(f)
	f.release()
	switch {
	case errors.Is(err, errNoEffect):
		f.note("%v", err)
	case err != nil:
		f.note("failed")
		return fmt.Errorf("%s: %w", f.name, err)
	default:
		f.note("over")
		s.mu.Lock()
		s.tally[k.name]++
		s.mu.Unlock()
	}
	select {
	case <-round.Done():
	case <-time.After(f.upTo(longestPause)):
	}
	return nil
}

// fault is one run of a kind.
type fault struct {
	*cluster
	name     string
	dice     *rand.Rand
	timeline *timeline
	// view is the topology as the fault began.
	view *topology.Topology
	held []*sync.Mutex
}

func (f *fault) note(format string, args ...any) {
	f.timeline.note("%s: %s", f.name, fmt.Sprintf(format, args...))
}

func (f *fault) pick(among []*node) *node { return among[f.dice.IntN(len(among))] }

func (f *fault) oneIn(n int) bool { return f.dice.IntN(n) == 0 }

func (f *fault) upTo(longest time.Duration) time.Duration {
	return time.Duration(f.dice.Int64N(int64(longest)))
}

// last lets the harm last.
func (f *fault) last() { time.Sleep(f.upTo(longestFault)) }

// seize waits until other faults have let go of the nodes, and keeps them until this
// one ends. A fault calls it once, before it does harm, so no two wait for each other.
func (f *fault) seize(nodes ...*node) (err error) {
	for _, n := range f.nodes {
		if slices.Contains(nodes, n) {
			n.seized.Lock()
			f.held = append(f.held, &n.seized)
			err = errors.Join(err, n.alive())
		}
	}
	f.note("%v", nodes)
	return err
}

// seizeOne seizes a node of the cluster.
func (f *fault) seizeOne() (*node, error) {
	n := f.pick(f.joined(f.view))
	return n, f.seize(n)
}

// try takes a lock until the fault ends, if it is free.
func (f *fault) try(lock *sync.Mutex) bool {
	free := lock.TryLock()
	if free {
		f.held = append(f.held, lock)
	}
	return free
}

func (f *fault) release() {
	for _, lock := range f.held {
		lock.Unlock()
	}
	f.held = nil
}

// timeline is what was done when, by the clock of the nodes' logs.
type timeline struct {
	mu    sync.Mutex
	lines []string
}

func (t *timeline) note(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines, time.Now().Format("15:04:05.000 ")+strings.TrimSpace(fmt.Sprintf(format, args...))+"\n")
}

// from returns the lines after the first so many.
func (t *timeline) from(first int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Join(t.lines[first:], "")
}

func (t *timeline) length() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.lines)
}
