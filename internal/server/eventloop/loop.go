// Package eventloop is the event loop of a node and of the proxy. It owns the poller, the
// table of connections, their buffers, the functions that other goroutines post, and the
// budget of all clients' memory. What the bytes mean is left to a Handler and its Conns.
package eventloop

import (
	"cmp"
	"fmt"
	"iter"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/pulse"
)

const (
	// SweepEvery is how often idle connections and buffers are looked for.
	SweepEvery = time.Second
	// The runtime takes the processor from a goroutine that has not yielded for
	// 10 ms, and then watches it closely, which costs far more than yielding.
	// The margin is for a round of 256 connections.
	yieldEvery = 5 * time.Millisecond
)

// Handler does the work of a loop's rounds. A round is Timeout, the wait, BeginRound,
// Handle for each ready Conn, the posted functions and EndRound. Sweep may follow.
type Handler interface {
	// Timeout returns how long the loop may wait for an event.
	Timeout() time.Duration
	BeginRound()
	EndRound()
	// Sweep follows that of every Conn.
	Sweep()
}

// Conn is the owner of a Socket.
type Conn interface {
	Handle(Event)
	// Sweep applies the limits on time, and frees idle buffers.
	Sweep()
	// Close must detach the socket.
	Close()
}

// Loop serves connections on one goroutine. Only Post and Wake are safe on others.
type Loop struct {
	// Now is when the round began, counted from the start of the process.
	Now time.Duration
	// MaxSpareBytes bounds the output buffers that it keeps to lend.
	MaxSpareBytes int

	poller           *poller
	conns            []Conn // by descriptor
	budget           *Budget
	meter            *atomic.Int64
	sweepAt, yielded time.Duration
	stopping         bool

	encrypted  []byte // what a TLS session is sending
	gathered   []byte // small blocks of output that leave together
	spares     [][]byte
	spareBytes int

	mu     sync.Mutex
	posted []func()
	closed bool
}

var started = time.Now()

// RoundTime returns how long the present round has taken.
func (l *Loop) RoundTime() time.Duration { return time.Since(started) - l.Now }

// Count returns how many loops the setting io-threads asks for.
func Count(ioThreads int) int {
	return cmp.Or(ioThreads, min(runtime.NumCPU(), runtime.GOMAXPROCS(0)))
}

// New returns a loop whose clients come under budget. meter counts the bytes that they
// hold, and must be the same for all loops of a budget.
func New(budget *Budget, meter *atomic.Int64) (*Loop, error) {
	p, err := newPoller()
	if err != nil {
		return nil, fmt.Errorf("cannot start an event loop: %w", err)
	}
	return &Loop{Now: time.Since(started), poller: p, budget: budget, meter: meter}, nil
}

// Post has the loop call do, or reports that it is closed. A connection may have
// only a few functions on their way.
func (l *Loop) Post(do func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	if l.posted = append(l.posted, do); len(l.posted) == 1 {
		l.poller.Wake()
	}
	return true
}

// Wake ends the present or next wait.
func (l *Loop) Wake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.poller.Wake()
	}
}

func (l *Loop) runPosted() {
	l.mu.Lock()
	posted := l.posted
	l.posted = nil
	l.mu.Unlock()
	for _, do := range posted {
		do()
	}
}

// Run runs rounds until Stop, and then closes the loop and its connections.
func (l *Loop) Run(h Handler) {
	for !l.stopping {
		events, woken := l.poller.Wait(min(h.Timeout(), max(l.sweepAt-l.Now, time.Millisecond)))
		if l.Now = time.Since(started); l.poller.yielded {
			l.yielded = l.Now
		}
		h.BeginRound()
		for _, e := range events {
			if c := l.conns[e.FD]; c != nil { // an earlier event may have closed it
				c.Handle(e)
			}
		}
		// These bring new descriptors, which must not meet the events of closed ones.
		if woken {
			l.runPosted()
		}
		if h.EndRound(); l.Now >= l.sweepAt {
			for c := range All[Conn](l) {
				c.Sweep()
			}
			h.Sweep()
			l.sweepAt = pulse.Until(SweepEvery) + time.Since(started)
			l.encrypted, l.gathered, l.spares, l.spareBytes = nil, nil, nil, 0
		}
		if l.Now-l.yielded >= yieldEvery {
			l.yielded = l.Now
			runtime.Gosched()
		}
	}
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.runPosted()
	for c := range All[Client](l) { // first, so that none reacts to the end of a connection that serves it
		c.Close()
	}
	for c := range All[Conn](l) {
		c.Close()
	}
	l.poller.Close()
}

// Stop makes this round the last.
func (l *Loop) Stop() { l.stopping = true }

// All yields the loop's connections that are a C. They may be closed meanwhile.
func All[C Conn](l *Loop) iter.Seq[C] {
	return func(yield func(C) bool) {
		for _, conn := range l.conns {
			if c, ok := conn.(C); ok && !yield(c) {
				return
			}
		}
	}
}
