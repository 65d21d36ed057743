// Package changes tests the change feed, and the command that prints it, on real processes.
package changes

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/operator/feed"
	"shoal/internal/persistence/rdb"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/slots"
	"shoal/storage"
)

// data is a keyspace of strings in database 0.
type data map[string]string

// entry is a change, or a copy with its keys.
type entry struct {
	change *feed.Change
	slots  topology.SlotSet
	keys   data
}

func (d data) clear(set topology.SlotSet) {
	maps.DeleteFunc(d, func(key, _ string) bool { return set.Has(slots.Of([]byte(key))) })
}

func (d data) play(e entry) error {
	if e.change == nil {
		d.clear(e.slots)
		maps.Copy(d, e.keys)
		return nil
	}
	for _, c := range e.change.Commands {
		switch name := strings.ToUpper(string(c.Args[0])); {
		case c.Kind == feed.FlushAll:
			d.clear(c.Slots)
		case name == "SET":
			d[string(c.Args[1])] = string(c.Args[2])
		case name == "APPEND":
			d[string(c.Args[1])] += string(c.Args[2])
		case name == "INCRBY":
			d[string(c.Args[1])] = strconv.Itoa(number(d[string(c.Args[1])]) + number(string(c.Args[2])))
		case name == "DEL":
			for _, key := range c.Keys {
				delete(d, string(key))
			}
		default:
			return fmt.Errorf("no client has sent %q", c.Args)
		}
	}
	return nil
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// balanced checks what every transaction of the workload keeps true.
func (d data) balanced() error {
	sum := 0
	for _, tag := range rig.Tags {
		sum += number(d[account(tag)])
	}
	if sum != 0 {
		return fmt.Errorf("the accounts sum to %d", sum)
	}
	return nil
}

// mirror applies a feed, checks it as it comes, and now and then opens it again from its cursor's text.
type mirror struct {
	options feed.Options
	stop    func()

	mu       sync.Mutex
	data     data
	tape     []entry
	times    map[string]time.Time
	progress feed.Progress
	gaps     []*feed.Gap
	copies   map[*feed.Copy]data
	copied   []topology.SlotSet
	err      error
}

func startMirror(t *testing.T, address string) *mirror {
	t.Helper()
	m := &mirror{data: data{}, times: map[string]time.Time{}, copies: map[*feed.Copy]data{}}
	m.options = feed.Options{Dialer: new(remote.Dialer), Address: address, Name: "test", Say: t.Logf}
	t.Cleanup(m.options.Dialer.Close)
	t.Cleanup(func() { m.stop() })
	m.resume()
	return m
}

func (m *mirror) resume() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	m.stop = func() { cancel(); running.Wait() }
	running.Go(func() {
		for ctx.Err() == nil {
			if err := m.read(ctx, &running); err != nil && ctx.Err() == nil {
				m.mu.Lock()
				defer m.mu.Unlock()
				m.err = err
				return
			}
		}
	})
}

// read uses one Reader.
func (m *mirror) read(ctx context.Context, running *sync.WaitGroup) error {
	r, err := feed.Open(ctx, m.options)
	if err != nil {
		return err
	}
	defer r.Close()
	for left := 20 + rand.N(300); err == nil && (left > 0 || m.isCopying()); left-- {
		var event feed.Event
		if event, err = r.Next(ctx); err == nil {
			err = m.take(event, running)
		}
	}
	nodes := r.Nodes()
	m.options.Address, m.options.Seeds = nodes[rand.N(len(nodes))], nodes
	return errors.Join(err, m.options.From.UnmarshalText([]byte(r.Cursor().String())))
}

func (m *mirror) isCopying() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.copies) > 0
}

func (m *mirror) take(event feed.Event, running *sync.WaitGroup) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch e := event.(type) {
	case *feed.Change:
		return m.takeChange(e)
	case *feed.Gap:
		m.gaps, m.progress.Whole = append(m.gaps, e), false
	case *feed.Copy:
		keys := data{}
		m.copies[e] = keys
		running.Go(func() {
			_, err := rdb.Scan(context.Background(), bufio.NewReader(e.Body), func(r storage.Record) error {
				keys[string(r.Key)] = string(r.Bytes)
				return nil
			})
			if m.mu.Lock(); err != nil {
				delete(m.copies, e)
			}
			m.mu.Unlock()
			e.Done(err)
		})
	case *feed.Copied:
		copied := entry{slots: e.Copy.Slots, keys: m.copies[e.Copy]}
		delete(m.copies, e.Copy)
		m.tape, m.copied = append(m.tape, copied), append(m.copied, e.Copy.Slots)
		return m.data.play(copied)
	case *feed.Progress:
		if !e.Time.After(m.progress.Time) {
			return fmt.Errorf("progress went from %v to %v", m.progress.Time, e.Time)
		}
		if m.progress = *e; e.Whole {
			return m.data.balanced()
		}
	}
	return nil
}

func (m *mirror) takeChange(e *feed.Change) error {
	if !e.Time.After(m.progress.Time) {
		return fmt.Errorf("a change of %v came after progress to %v", e.Time, m.progress.Time)
	}
	if e.Partial && m.progress.Whole && e.Commands[0].Kind != feed.FlushAll { // That may meet a slot that is half moved.
		return fmt.Errorf("a transaction came in parts: %q", e.Commands[0].Args)
	}
	for _, c := range e.Commands {
		for _, key := range c.Keys {
			if last := m.times[string(key)]; m.progress.Whole && e.Time.Before(last) {
				return fmt.Errorf("the time of %s went back from %v to %v", key, last, e.Time)
			} else if m.progress.Whole {
				m.times[string(key)] = e.Time
			}
		}
	}
	m.tape = append(m.tape, entry{change: e})
	if err := m.data.play(entry{change: e}); err != nil || !m.progress.Whole {
		return err
	}
	return m.data.balanced()
}

// catchUp waits until the feed is whole, and has all that has been acknowledged.
func (m *mirror) catchUp(t *testing.T) {
	t.Helper()
	now := time.Now()
	proc.Eventually(t, "the feed has caught up", func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		rig.Check(t, m.err)
		if !m.progress.Whole || m.progress.Time.Before(now) {
			return fmt.Errorf("it is at %+v", m.progress)
		}
		return nil
	})
}

// matches compares the data, once the writers have stopped.
func (m *mirror) matches(t *testing.T, server *proc.Server) {
	t.Helper()
	want := data{}
	proc.Eventually(t, "every key is read", func() error {
		clear(want)
		keys, err := server.Call("KEYS", "*")
		for _, key := range keys.Strings() {
			reply, failed := server.Call("GET", key)
			want[key], err = reply.Text, errors.Join(err, failed)
		}
		return err
	})
	m.catchUp(t)
	proc.Eventually(t, "the feed has given the cluster's data", func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		rig.Check(t, m.err)
		for _, key := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(m.data))) {
			if got := m.data[key]; got != want[key] {
				return fmt.Errorf("%s is %q, and not %q", key, got, want[key])
			}
		}
		return nil
	})
}

// at returns the data of a moment. The mirror must have stopped.
func (m *mirror) at(t *testing.T, moment time.Time) data {
	t.Helper()
	d := data{}
	for _, e := range m.tape {
		if e.change == nil || !e.change.Time.After(moment) {
			rig.Check(t, d.play(e))
		}
	}
	return d
}

func (m *mirror) snapshot() feed.Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.progress
}

func (m *mirror) reasons() (all []string) {
	for _, gap := range m.gaps {
		all = append(all, gap.Reason)
	}
	return all
}
