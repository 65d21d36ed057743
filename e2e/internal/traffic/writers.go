package traffic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"shoal/e2e/internal/wire"
)

const (
	// GiveUp is how long a writer waits for a reply before it tries a random node.
	GiveUp = 250 * time.Millisecond
	// pace is the pause between two attempts of one writer.
	pace      = 2 * time.Millisecond
	readBatch = 500
)

// Writers write a new key after another, each writer within one hash tag, and
// repeat a write until it is acknowledged.
type Writers struct {
	seeds   []string
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	writers []writer
}

type writer struct {
	tag        string
	acked      int // keys 0 to acked-1 were acknowledged
	lastAck    time.Time
	longestGap time.Duration
	lastErr    error
	refusals   []string
}

// StartWriters starts a writer for each tag. The caller must Stop them.
func StartWriters(seeds []string, tags ...string) *Writers {
	ctx, cancel := context.WithCancel(context.Background())
	w := &Writers{seeds: seeds, cancel: cancel, writers: make([]writer, len(tags))}
	for i, tag := range tags {
		w.writers[i] = writer{tag: tag, lastAck: time.Now()}
		w.running.Go(func() { w.write(ctx, &w.writers[i]) })
	}
	return w
}

func (s *writer) key(n int) string { return "{" + s.tag + "}" + strconv.Itoa(n) }

func (w *Writers) write(ctx context.Context, s *writer) {
	client := NewClient(w.seeds, GiveUp)
	defer client.Close()
	for ; ctx.Err() == nil; time.Sleep(pace) {
		_, err := client.Do("SET", s.key(s.acked), strconv.Itoa(s.acked))
		w.mu.Lock()
		s.record(err)
		w.mu.Unlock()
	}
}

func (s *writer) record(err error) {
	s.longestGap, s.lastErr = max(s.longestGap, time.Since(s.lastAck)), err
	if err == nil {
		s.acked++
		s.lastAck = time.Now()
	} else if refusal, ok := errors.AsType[wire.ServerError](err); ok && !slices.Contains(s.refusals, string(refusal)) {
		s.refusals = append(s.refusals, string(refusal))
	}
}

func (w *Writers) snapshot() []writer {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.writers)
}

// Progress waits until every writer has had count more writes acknowledged.
func (w *Writers) Progress(count int, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	for i, before := range w.snapshot() {
		for now := before; now.acked < before.acked+count; now = w.snapshot()[i] {
			if time.Now().After(deadline) {
				return fmt.Errorf("the writer of {%s} had %d of %d writes acknowledged in %v; its last error: %w",
					now.tag, now.acked-before.acked, count, timeout, now.lastErr)
			}
			time.Sleep(pace)
		}
	}
	return nil
}

// Stop ends the writers. It may be called again.
func (w *Writers) Stop() {
	w.cancel()
	w.running.Wait()
}

// LongestGap returns the longest time that a writer went without an acknowledgement.
func (w *Writers) LongestGap() (gap time.Duration) {
	for _, s := range w.snapshot() {
		gap = max(gap, s.longestGap)
	}
	return gap
}

// Refusals returns the distinct error replies, other than redirects, that each writer got.
func (w *Writers) Refusals() (refusals []string) {
	for _, s := range w.snapshot() {
		refusals = append(refusals, s.refusals...)
	}
	return refusals
}

// Lost reads back every acknowledged write and returns the keys that are missing
// or wrong. It repeats a read that fails for up to timeout.
func (w *Writers) Lost(timeout time.Duration) (lost []string, err error) {
	client := NewClient(w.seeds, timeout)
	defer client.Close()
	for _, s := range w.snapshot() {
		for first := 0; first < s.acked; first += readBatch {
			command := []string{"MGET"}
			for n := first; n < min(first+readBatch, s.acked); n++ {
				command = append(command, s.key(n))
			}
			reply, err := client.Insist(timeout, command...)
			if err != nil {
				return nil, fmt.Errorf("reading back {%s}: %w", s.tag, err)
			}
			for i, key := range command[1:] {
				if reply.Elems[i].Text != strconv.Itoa(first+i) {
					lost = append(lost, key)
				}
			}
		}
	}
	return lost, nil
}
