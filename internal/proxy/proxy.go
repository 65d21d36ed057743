// Package proxy shows a cluster as one standalone server. Its event loops read
// requests with the server's parser, route them by the command table, and pass
// them on over pipelined links. It may import the server's event loop, and all below that.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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
	options  Options
	settings *config.Settings
	certs    *certs.Store
	table    *table
	memory   *memory.Governor
	watcher  *routes.Watcher
	acceptor *transport.Acceptor
	loops    []*loop
	budget   eventloop.Budget
	started  time.Time
	// writes is nil without a cache.
	writes *hotkeys.Writes

	open, accepted, rejected atomic.Int64

	running sync.WaitGroup
	closing context.Context //nolint:containedctx // it lasts as long as the proxy
	cancel  context.CancelFunc
}

// Run serves until ctx ends. It fails if no seed gives a slot map within the timeout.
func Run(ctx context.Context, options Options) (err error) {
	for _, seed := range options.Seeds {
		if err := remote.CheckAddress(seed); err != nil {
			return err
		}
	}
	p := &Proxy{options: options, settings: options.Settings.Current(), table: newTable(), started: time.Now()}
	if options.CacheSize > 0 {
		p.writes = new(hotkeys.Writes)
	}
	p.closing, p.cancel = context.WithCancel(ctx)
	defer p.close()
	use := memory.Use{MaxProcess: p.settings.MaxMemoryProcess, Buffers: int64(options.CacheSize)}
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
	p.settings = options.Settings.Current() // maxclients may have been lowered
	p.watcher = routes.NewWatcher(routes.Options{
		Seeds: options.Seeds, Dialer: options.Dialer, Zone: p.settings.AvailabilityZone, Logger: options.Logger, Changed: p.announceRoutes,
	})
	if err := p.startLoops(); err != nil {
		return err
	}
	p.running.Go(func() { p.watcher.Run(p.closing) })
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

func (p *Proxy) startLoops() error {
	count := eventloop.Count(p.settings.IOThreads)
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), count+spareProcs))
	for range count {
		l, err := newLoop(p, count)
		if err != nil {
			return err
		}
		p.loops = append(p.loops, l)
		p.running.Go(func() { l.Run(l) })
	}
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

// close lets the requests under way end, for drainTime at most.
func (p *Proxy) close() {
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
	refusal := transport.Refusal(p.settings, int(p.open.Load()), !p.watcher.Locked(), remote)
	if refusal != "" {
		p.rejected.Add(1)
	}
	if refusal == transport.ProtectedMode {
		return protectedMode
	}
	return refusal
}

// Admit is part of transport.Host.
func (p *Proxy) Admit(a transport.Arrival) {
	p.open.Add(1)
	id := p.accepted.Add(1)
	l := p.loops[id%int64(len(p.loops))]
	l.Post(func() { l.admit(id, a) })
}
