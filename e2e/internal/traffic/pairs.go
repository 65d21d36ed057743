package traffic

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"
)

// Pairs write two new keys with each MSET, and count what an application would
// feel: they wait for every reply, follow redirects, and repeat nothing.
type Pairs struct {
	seeds   []string
	timeout time.Duration
	cancel  context.CancelFunc
	running sync.WaitGroup
	writers []pairWriter
}

type pairWriter struct {
	tag   string
	acked []int
	Felt
}

// Felt is what clients went through.
type Felt struct {
	Writes, Errors, Lost int
	// LongestWait is the time that the slowest request took, with its redirects.
	LongestWait time.Duration
	// LongestOutage is the longest time for which all of one writer's requests failed.
	LongestOutage time.Duration
	// FirstError is the text of an error, if there was one.
	FirstError string
}

// Record counts a write that was sent at a given time and has just ended.
func (f *Felt) Record(sent time.Time, err error) {
	one := Felt{Writes: 1, LongestWait: time.Since(sent)}
	if err != nil {
		one.Writes, one.Errors, one.FirstError = 0, 1, err.Error()
	}
	f.Add(one)
}

// Add counts what another client went through.
func (f *Felt) Add(other Felt) {
	f.Writes += other.Writes
	f.Errors += other.Errors
	f.Lost += other.Lost
	f.LongestWait = max(f.LongestWait, other.LongestWait)
	f.LongestOutage = max(f.LongestOutage, other.LongestOutage)
	if f.FirstError == "" {
		f.FirstError = other.FirstError
	}
}

// StartPairs starts a writer for each tag. The caller must Stop them.
func StartPairs(seeds []string, timeout time.Duration, tags ...string) *Pairs {
	ctx, cancel := context.WithCancel(context.Background())
	p := &Pairs{seeds: seeds, timeout: timeout, cancel: cancel, writers: make([]pairWriter, len(tags))}
	for i, tag := range tags {
		w := &p.writers[i]
		w.tag = tag
		p.running.Go(func() {
			client := NewClient(seeds, timeout)
			defer client.Close()
			var failingSince time.Time
			for n := 0; ctx.Err() == nil; n++ {
				left, right := w.keys(n)
				sent := time.Now()
				_, err := client.Do("MSET", left, strconv.Itoa(n), right, strconv.Itoa(n))
				if w.Record(sent, err); err == nil {
					w.acked, failingSince = append(w.acked, n), time.Time{}
				} else {
					failingSince = cmp.Or(failingSince, sent)
					w.LongestOutage = max(w.LongestOutage, time.Since(failingSince))
				}
				time.Sleep(pace)
			}
		})
	}
	return p
}

func (w *pairWriter) keys(n int) (left, right string) {
	return fmt.Sprintf("{%s}left:%d", w.tag, n), fmt.Sprintf("{%s}right:%d", w.tag, n)
}

// Stop ends the writers. It may be called again.
func (p *Pairs) Stop() {
	p.cancel()
	p.running.Wait()
}

// Finish stops the writers and reads back every acknowledged write.
func (p *Pairs) Finish() (total Felt, err error) {
	p.Stop()
	client := NewClient(p.seeds, p.timeout)
	defer client.Close()
	for _, w := range p.writers {
		total.Add(w.Felt)
		for _, n := range w.acked {
			left, right := w.keys(n)
			reply, err := client.Insist(p.timeout, "MGET", left, right)
			if err != nil {
				return total, fmt.Errorf("reading back {%s}: %w", w.tag, err)
			}
			if want := strconv.Itoa(n); reply.Elems[0].Text != want || reply.Elems[1].Text != want {
				total.Lost++
			}
		}
	}
	return total, nil
}
