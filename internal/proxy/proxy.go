// Package proxy shows a cluster as one standalone server. Its event loops read
// requests with the server's parser, route them by the command table, and pass
// them on over pipelined links. It may import the server's event loop, and all below that.
//
// A client's command goes through these files, in this order:
//
//   - client.go reads it, and execute.go finds its verb in table.go, which makes one request or several;
//   - order.go holds each request until its turn, and dispatch.go puts it on a link;
//   - link.go takes the node's reply, and retry.go the request if that was refused or is lost;
//   - dispatch.go writes the replies in their order, after merge.go has made one of several.
//
// Clients that have the same login share their links (identity.go). What nodes send
// unasked comes by links of the client's own (feed.go).
package proxy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/memory"
	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/proxy/hotkeys"
	"shoal/internal/proxy/routes"
	"shoal/internal/replication/replog"
	"shoal/internal/server/eventloop"
	"shoal/internal/wire/certs"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/transport"
)

// Options are what a Proxy works with.
type Options struct {
	// Settings say how clients reach it, as they do for a server.
	Settings *config.Store
	Logger   *slog.Logger
	Seeds    []string
	// Dialer has the TLS for reaching nodes, and the user that reads the slot
	// map. No request of a client runs as that user.
	Dialer *remote.Dialer
	// Timeout bounds how long a request is held, and how long a node may stay silent.
	Timeout          time.Duration
	ReadFromReplicas bool
	// LooseOrder keeps only the order of each key's requests, and splits MSET and its kin by slot.
	LooseOrder bool
	// CacheSize is the most bytes for hot keys. 0 means no cache.
	CacheSize int
}

// Proxy serves clients on behalf of a cluster.
type Proxy struct {
	options Options
	// host is nil unless the proxy runs within a node.
	host     *Host
	certs    *certs.Store
	table    *table
	memory   *memory.Governor
	watcher  *routes.Watcher
	acceptor *transport.Acceptor
	loops    []*loop
	budget   *eventloop.Budget
	runID    string
	started  time.Time
	// writes is nil without a cache.
	writes *hotkeys.Writes

	open, accepted, rejected atomic.Int64
	lastID                   atomic.Int64
	// clients holds each *client by its id.
	clients sync.Map

	running sync.WaitGroup
	closing context.Context //nolint:containedctx // it lasts as long as the proxy
	cancel  context.CancelFunc
}

func newProxy(ctx context.Context, options Options) *Proxy {
	p := &Proxy{options: options, table: newTable(), budget: new(eventloop.Budget), runID: replog.NewID(), started: time.Now()}
	if options.CacheSize > 0 {
		p.writes = new(hotkeys.Writes)
	}
	// So an id that reaches another proxy names nobody there. It stays below 2^53, which JavaScript can count to.
	p.lastID.Store(rand.Int64N(1<<20) << 32) //nolint:gosec // it is no secret
	p.closing, p.cancel = context.WithCancel(ctx)
	return p
}

func (p *Proxy) settings() *config.Settings { return p.options.Settings.Current() }

// Run serves until ctx ends. It fails if no seed gives a slot map within the timeout.
func Run(ctx context.Context, options Options) (err error) {
	for _, seed := range options.Seeds {
		if err := remote.CheckAddress(seed); err != nil {
			return err
		}
	}
	p := newProxy(ctx, options)
	defer p.Close()
	use := memory.Use{MaxProcess: p.settings().MaxMemoryProcess, Buffers: int64(options.CacheSize)}
	p.memory = memory.NewGovernor(func() memory.Use { return use }, func(*memory.Budgets) {})
	if err := p.memory.Check(options.Logger); err != nil {
		return err
	}
	p.running.Go(func() { p.memory.Run(p.closing, options.Logger) })
	if p.certs, err = certs.Open(options.Settings, options.Logger); err != nil {
		return err
	}
	if p.acceptor, err = transport.Listen(options.Settings, p.certs, options.Logger); err != nil {
		return err
	}
	if err := p.start(nil); err != nil {
		return err
	}
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), len(p.loops)+spareProcs))
	stopHTTP, err := p.serveHTTP()
	if err != nil {
		return err
	}
	defer stopHTTP()
	if err := p.awaitRoutes(); err != nil || ctx.Err() != nil {
		return err
	}
	p.acceptor.Accept(p)
	options.Logger.Info("ready to accept connections", "addresses", p.acceptor.Endpoints(), "loops", len(p.loops))
	<-ctx.Done()
	options.Logger.Info("stopping")
	return nil
}

// spareProcs lets a loop keep its processor while it waits for the poller. With none
// idle, the runtime takes it away at each wait, which costs a tenth of a request.
const spareProcs = 2

// start runs the loops, and follows the cluster through host or, if that is nil, through the seeds.
func (p *Proxy) start(host routes.Host) error {
	o, count := p.options, eventloop.Count(p.settings().IOThreads)
	p.watcher = routes.NewWatcher(routes.Options{
		Seeds: o.Seeds, Dialer: o.Dialer, Host: host, Zone: p.settings().AvailabilityZone, Logger: o.Logger, Changed: p.announceRoutes,
	})
	for range count {
		l, err := newLoop(p, count)
		if err != nil {
			return err
		}
		p.loops = append(p.loops, l)
		p.running.Go(func() { l.Run(l) })
	}
	p.watcher.Prime()
	p.running.Go(func() { p.watcher.Run(p.closing) })
	return nil
}

func (p *Proxy) announceRoutes() {
	for _, l := range p.loops {
		l.Post(l.adoptRoutes)
	}
}

func (p *Proxy) awaitRoutes() error {
	for p.watcher.Ready() != nil && pulse.Sleep(p.closing, retryEvery) == nil {
		switch failure := p.watcher.Failure(); {
		case errors.Is(failure, routes.ErrRefused):
			return failure
		case failure != nil && time.Since(p.started) > p.options.Timeout:
			return fmt.Errorf("no seed gave a slot map in %v: %w", p.options.Timeout, failure)
		}
	}
	return nil
}

// Close lets the requests under way end, for drainTime at most. It may be called again.
func (p *Proxy) Close() {
	if p == nil {
		return
	}
	if p.acceptor != nil {
		p.acceptor.Close()
	}
	p.cancel()
	for _, l := range p.loops {
		l.Post(l.drain)
	}
	p.running.Wait()
}

const protectedMode = "-DENIED The Shoal proxy is running in protected mode, so it accepts clients only on the loopback interface. " +
	"Give the nodes a password with '--requirepass'. Or, if the network is trusted, start the proxy with '--protected-mode no'.\r\n"

// Refuse is part of transport.Host.
func (p *Proxy) Refuse(remote netip.Addr) string {
	var refusal string
	if p.host != nil {
		refusal = p.host.Server.RefuseProxied(remote)
	} else if refusal = transport.Refusal(p.settings(), int(p.open.Load()), !p.watcher.Locked(), remote); refusal == transport.ProtectedMode {
		refusal = protectedMode
	}
	if refusal != "" {
		p.rejected.Add(1)
	}
	return refusal
}

// Admit is part of transport.Host.
func (p *Proxy) Admit(a transport.Arrival) {
	p.countClients(1)
	p.accepted.Add(1)
	id := p.lastID.Add(1)
	l := p.loops[id%int64(len(p.loops))]
	l.Post(func() { l.admit(id, a) })
}
