package server

import (
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/observe/activity"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/transport"
)

const (
	tickEvery = time.Second
	// The runtime takes the processor from a goroutine that has not yielded for
	// 10 ms, and then watches it closely, which costs far more than yielding.
	yieldEvery = 8 * time.Millisecond
)

// loop serves its connections in rounds: read all that are ready, run their
// requests, hand the writes to the log's readers, send the replies. It waits only
// for the poller.
type loop struct {
	server   *Server
	poller   *transport.Poller
	worker   *engine.Worker
	bell     *replog.Bell
	settings *config.Settings
	now      time.Time
	ticked   time.Time
	yielded  time.Time
	stopping bool
	allowance

	conns []*conn // by descriptor
	round []*conn // those with work in this round
	held  []*conn // those with replies at the gate
	// seen is the gate's state when held was last looked at.
	seen replog.Ticket

	shared           []byte // this round's reads, where no request is left over
	encrypted        []byte // what a TLS session is sending
	gathered         []byte // small blocks of output that leave together
	batch            batch
	spareOutputs     [][]byte
	spareBytes       int
	arenaBufferBytes int
	bytesIn          int
	bytesOut         int
	waits            Waits

	// running means that the round has yet to collect the pushes.
	running, anyPushed atomic.Bool
	sparePushed        []*conn

	mu      sync.Mutex
	mail    []func()
	pushed  []*conn
	stopped bool
}

func newLoop(s *Server) (*loop, error) {
	p, err := transport.NewPoller()
	if err != nil {
		return nil, err
	}
	l := &loop{
		server: s, poller: p, worker: s.engine.NewWorker(), bell: s.engine.Gate.Bell(p.Wake),
		shared: make([]byte, 0, sharedInput), now: time.Now(),
	}
	l.readLimits()
	return l, nil
}

// post has the loop call do, unless it has stopped. It is safe on any goroutine.
// A connection has a few messages on their way at most.
func (l *loop) post(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return
	}
	if l.mail = append(l.mail, do); len(l.mail) == 1 {
		l.poller.Wake()
	}
}

func (l *loop) readMail() {
	l.mu.Lock()
	mail := l.mail
	l.mail = nil
	l.mu.Unlock()
	for _, do := range mail {
		do()
	}
}

func (l *loop) run() {
	for !l.stopping {
		events, woken := l.wait()
		l.running.Store(true)
		l.readLimits()
		for _, e := range events {
			c := l.conns[e.FD]
			if c == nil {
				continue // closed by an earlier event's doing
			}
			if l.enlist(c); e.Broken {
				l.close(c)
			} else if e.Readable {
				l.receive(c)
			}
		}
		if woken {
			l.readMail()
		}
		l.now = l.worker.Begin()
		l.runRequests()
		l.worker.Finish()
		l.collectPushes()
		l.sendReplies()
		if threshold := l.settings.LatencyThreshold; threshold > 0 {
			l.server.engine.Activity.Spikes.Note(activity.RoundEvent, time.Since(l.now), threshold)
		}
		if l.now.Sub(l.ticked) >= tickEvery {
			l.tick()
		}
		if l.now.Sub(l.yielded) >= yieldEvery {
			l.yielded = l.now
			runtime.Gosched()
		}
	}
	l.stop()
}

func (l *loop) wait() (events []transport.Event, woken bool) {
	timeout := tickEvery
	if len(l.held) > 0 {
		l.bell.Arm()
		defer l.bell.Disarm()
	}
	if len(l.round) > 0 || len(l.held) > 0 && l.gateState() != l.seen {
		timeout = 0
	}
	return l.poller.Wait(timeout)
}

func (l *loop) gateState() replog.Ticket {
	gate := l.server.engine.Gate
	return replog.Ticket{After: gate.Released(), Era: gate.Era()}
}

func (l *loop) enlist(c *conn) {
	if !c.inRound {
		c.inRound, l.round = true, append(l.round, c)
	}
}

func (l *loop) adopt(c *conn, remote, local netip.AddrPort) {
	c.client = l.server.engine.Clients.Add(remote, local, func() { l.post(func() { l.close(c) }) })
	c.client.OnPush(func() { l.notePushes(c) })
	c.client.TLS = c.session != nil
	if local.Port() == 0 {
		c.client.Label(func(labels *engine.Labels) { labels.UnixSocket = l.settings.Path(l.settings.UnixSocket) })
	}
	c.active, c.starved = c.client.Created, len(c.input.Pending) == 0
	if c.ended || !c.starved {
		l.enlist(c)
	}
	if c.fd >= len(l.conns) {
		l.conns = append(l.conns, make([]*conn, c.fd+1-len(l.conns))...)
	}
	l.conns[c.fd] = c
	l.server.main().budget.add(c, l)
	if err := l.poller.Add(c.fd); err != nil {
		l.server.logger.Warn("cannot watch a client's connection", "client", remote, "error", err)
		l.close(c)
	}
	c.watching = transport.Reading
}

// tick closes the connections that have been idle or behind for too long, and
// frees the buffers of idle ones.
func (l *loop) tick() {
	for _, c := range l.conns {
		if c == nil {
			continue
		}
		idle := l.now.Sub(c.active)
		if idle >= tickEvery && len(c.input.Pending) == 0 {
			c.input = transport.Input{}
		} else if c.arenaBuffer == nil {
			c.input.Shrink(2 * readSize)
		}
		if l.charge(c); c.released {
			continue
		}
		if l.runnable(c) {
			l.enlist(c) // it waited while memory was scarce
		}
		if timeout := l.settings.Timeout; timeout > 0 && idle > timeout && c.task == nil && !c.client.Subscriber.Any() && len(c.output.held) == 0 && !c.client.Status().Monitor {
			l.close(c)
		} else {
			l.limitOutput(c)
		}
	}
	l.ticked = l.now
	l.batch, l.spareOutputs, l.spareBytes, l.encrypted, l.gathered = batch{}, nil, 0, nil, nil
}

func (l *loop) stop() {
	l.bell.Close()
	l.mu.Lock()
	l.stopped = true
	l.mu.Unlock()
	l.readMail()
	for _, c := range l.conns {
		if c != nil {
			l.close(c)
		}
	}
	l.poller.Close()
	l.worker.Close()
}
