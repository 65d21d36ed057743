package server

import (
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/clients"
	"shoal/internal/observe/activity"
	"shoal/internal/replication/replog"
	"shoal/internal/server/eventloop"
	"shoal/internal/wire/transport"
)

// loop serves its connections in rounds: read all that are ready, run their
// requests, hand the writes to the log's readers, send the replies. It waits only
// for the poller.
type loop struct {
	*eventloop.Loop
	server   *Server
	worker   *engine.Worker
	bell     *replog.Bell
	settings *config.Settings
	// began is when the round's requests began to run.
	began time.Time
	allowance

	round []*conn // those with work in this round
	held  []*conn // those with replies at the gate
	// seen is the gate's state when held was last looked at.
	seen replog.Ticket
	// score says whether to wait for an fsync: see scoreRound.
	score int

	shared           []byte // this round's reads, where no request is left over
	batch            batch
	arenaBufferBytes int
	bytesIn          int
	bytesOut         int
	reads, writes    int
	waits            Waits

	// running means that the round has yet to collect the pushes and the signalled.
	running, anyPushed, anySignalled atomic.Bool
	sparePushed, spareSignalled      []*conn

	pushing           sync.Mutex
	pushed, signalled []*conn
}

func newLoop(s *Server) (*loop, error) {
	events, err := eventloop.New(&s.main().budget, &s.engine.Memory.Clients)
	if err != nil {
		return nil, err
	}
	l := &loop{
		Loop: events, server: s, worker: s.port.NewWorker(), bell: s.engine.Gate.Bell(events.Wake),
		shared: make([]byte, 0, sharedInput),
	}
	l.worker.LendValues()
	l.readLimits()
	return l, nil
}

func (l *loop) run() {
	l.Run(l)
	l.bell.Close()
	l.worker.Close()
}

func (l *loop) Timeout() time.Duration {
	if len(l.held) > 0 {
		l.bell.Arm()
	}
	if len(l.round) > 0 || len(l.held) > 0 && l.gateState() != l.seen {
		return 0
	}
	return eventloop.SweepEvery
}

func (l *loop) BeginRound() {
	if len(l.held) > 0 {
		l.bell.Disarm()
	}
	l.running.Store(true)
	l.readLimits()
}

func (l *loop) EndRound() {
	l.began = l.worker.Begin()
	if l.runRequests(); l.resumeDeferred() {
		l.runRequests() // what follows a served command shares its write
	}
	l.worker.Finish()
	l.running.Store(false)
	l.resumeDeferred()
	l.collectPushes()
	synced := l.scoreRound()
	l.sendReplies()
	loops := &l.server.port.Activity.Loops
	loops.Reads.Add(int64(l.reads))
	loops.Writes.Add(int64(l.writes))
	loops.Rounds.Add(1)
	loops.RoundTime.Add(int64(l.RoundTime()))
	l.reads, l.writes = 0, 0
	if threshold := l.settings.LatencyThreshold; threshold > 0 {
		l.server.port.Activity.Spikes.Note(activity.RoundEvent, time.Since(l.began), threshold)
	}
	l.awaitSync(synced)
}

func (l *loop) Sweep() { l.batch = batch{} }

func (l *loop) gateState() replog.Ticket {
	gate := l.server.engine.Gate
	return replog.Ticket{After: gate.Released(), Era: gate.Era()}
}

func (l *loop) enlist(c *conn) {
	if !c.inRound {
		c.inRound, l.round = true, append(l.round, c)
	}
}

func (l *loop) adopt(a transport.Arrival) *conn {
	c := &conn{loop: l, starved: len(a.Early) == 0}
	c.client = l.server.port.Connect(a.Remote, a.Local, func() { l.Post(c.Close) })
	c.client.OnPush(func() { l.notePushes(c) })
	c.client.TLS = a.Session != nil
	c.client.Label(func(labels *clients.Labels) {
		if labels.FD = a.FD; a.Local.Port() == 0 {
			labels.UnixSocket = l.settings.Path(l.settings.UnixSocket)
		}
	})
	if a.Ended || !c.starved {
		l.enlist(c)
	}
	if err := c.Attach(l.Loop, a, c); err != nil {
		l.server.logger.Warn("cannot watch a client's connection", "client", a.Remote, "error", err)
		c.Close()
	}
	return c
}
