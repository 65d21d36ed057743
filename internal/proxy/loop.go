package proxy

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/engine"
	"shoal/internal/proxy/hotkeys"
	"shoal/internal/proxy/routes"
	"shoal/internal/wire/resp"
	"shoal/internal/wire/transport"
)

const (
	// retryEvery is how often held requests are tried again.
	retryEvery = 10 * time.Millisecond
	// Links are checked each checkEvery, and what is idle is freed each sweepEvery.
	checkEvery = 100 * time.Millisecond
	sweepEvery = time.Second
	// The runtime takes the processor from a goroutine that has not yielded for
	// 10 ms, and then watches it closely, which costs far more than yielding.
	yieldEvery = 8 * time.Millisecond
	// drainTime is how long a stopping proxy waits for the requests under way.
	drainTime = 2 * time.Second
)

// loop serves its clients over links of its own, so that it shares nothing with
// other loops. A round reads all that is ready, and then writes once to each socket.
type loop struct {
	proxy  *Proxy
	poller *transport.Poller
	routes *routes.Map
	// Times count from the proxy's start.
	now, retried, checked, swept, yielded time.Duration
	// stopAt is 0 until the proxy stops.
	stopAt time.Duration

	peers      []peer // by descriptor
	clients    int
	links      map[*link]struct{}
	identities map[login]*identity
	// The proxy's own requests check a login, or run as the user that reads the map.
	checker, own *identity
	outages      map[string]*outage
	// current holds the nodes that are known to have the topology of routes.
	current map[string]bool
	// charged is what its clients hold. Other loops read it.
	charged atomic.Int64
	// unused is what all clients have left of their budget. maxBuffered is lower if that is small.
	unused, maxBuffered int
	// cache is nil if there is none.
	cache *hotkeys.Cache[*identity]
	stats stats

	active  []*client // those with work in this round
	holding []*client // those that may have held requests
	unsent  []*link

	shared, encrypted, gathered, converted []byte
	args, keys                             [][]byte
	writer                                 resp.Writer
	spare                                  []*request
	// The last command's spec and verb. Runs of one command are common.
	lastSpec *engine.Spec
	lastVerb *verb

	mu      sync.Mutex
	mail    []func()
	stopped bool
}

// newLoop returns one of count loops, which share the proxy's memory equally.
func newLoop(p *Proxy, count int) (*loop, error) {
	poller, err := transport.NewPoller()
	if err != nil {
		return nil, err
	}
	l := &loop{
		proxy: p, poller: poller, shared: make([]byte, sharedInput), stats: newStats(p.table), maxBuffered: maxBuffered,
		links: map[*link]struct{}{}, identities: map[login]*identity{}, outages: map[string]*outage{},
	}
	if p.writes != nil {
		l.cache = hotkeys.New[*identity](p.options.CacheSize / count)
	}
	return l, nil
}

// post has the loop call do, or reports that it has stopped. It is safe on any goroutine.
func (l *loop) post(do func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return false
	}
	if l.mail = append(l.mail, do); len(l.mail) == 1 {
		l.poller.Wake()
	}
	return true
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
	for l.stopAt == 0 || l.clients > 0 && l.now < l.stopAt {
		timeout := checkEvery
		if len(l.holding) > 0 {
			timeout = retryEvery
		}
		events, woken := l.poller.Wait(timeout)
		l.now = time.Since(l.proxy.started)
		for _, e := range events {
			if p := l.peers[e.FD]; p.client != nil {
				p.client.handle(e)
			} else if p.link != nil {
				p.link.handle(e)
			}
		}
		// Mail brings new descriptors, which must not meet the events of closed ones.
		if woken {
			l.readMail()
		}
		l.tick()
		l.finishRound()
		l.keepBudget()
		if l.now-l.yielded >= yieldEvery {
			l.yielded = l.now
			runtime.Gosched()
		}
	}
	l.stop()
}

// finishRound feeds the nodes first, so that they work while the clients are answered.
func (l *loop) finishRound() {
	for len(l.active) > 0 || len(l.unsent) > 0 {
		for i := 0; i < len(l.unsent); i++ { //nolint:intrange // the list grows meanwhile
			l.unsent[i].transmit()
		}
		l.unsent = l.unsent[:0]
		for i := 0; i < len(l.active); i++ { //nolint:intrange // the list grows meanwhile
			l.active[i].advance()
		}
		clear(l.active)
		l.active = l.active[:0]
	}
}

func (l *loop) tick() {
	if l.now-l.retried < retryEvery {
		return
	}
	if l.retryHeld(); l.now-l.checked < checkEvery {
		return
	}
	l.checked = l.now
	for k := range l.links {
		k.check()
	}
	if l.now-l.swept >= sweepEvery {
		l.sweep()
	}
}

func (l *loop) retryHeld() {
	l.retried = l.now
	l.holding = slices.DeleteFunc(l.holding, func(c *client) bool {
		if c.inHolding = c.held > 0 && !c.closed; c.inHolding {
			c.activate()
		}
		return !c.inHolding
	})
}

func (l *loop) sweep() {
	l.swept = l.now
	for _, p := range l.peers {
		if p.client != nil {
			p.client.sweep()
		}
	}
	for k := range l.links {
		k.trim(sharedInput)
	}
	for _, id := range l.identities {
		id.sweep()
	}
	for address, o := range l.outages {
		if l.now-o.last > outageMemory {
			delete(l.outages, address)
		}
	}
	if l.cache != nil {
		l.cache.Sweep(l.now)
	}
	l.args, l.keys, l.encrypted, l.gathered, l.converted, l.writer = nil, nil, nil, nil, nil, resp.Writer{}
}

func (l *loop) adoptRoutes() {
	l.routes, l.current = l.proxy.watcher.Map(), map[string]bool{}
	if l.own == nil {
		l.checker, l.own = l.join(login{checks: true}), l.join(l.proxy.ownLogin())
	}
	for _, id := range l.identities {
		id.masters = make([]*link, len(l.routes.Shards))
	}
	for _, p := range l.peers {
		if p.client != nil && p.client.subscriber != nil {
			p.client.resubscribe()
		}
	}
	l.retryHeld()
}

// drain runs no further request, and ends the loop once all are answered.
func (l *loop) drain() {
	l.stopAt = l.now + drainTime
	for _, p := range l.peers {
		if p.client != nil {
			p.client.leaving = true
			p.client.activate()
		}
	}
}

func (l *loop) stop() {
	l.mu.Lock()
	l.stopped = true
	l.mu.Unlock()
	l.readMail()
	for _, p := range l.peers {
		if p.client != nil {
			p.client.close()
		}
	}
	for k := range l.links {
		k.close()
	}
	l.poller.Close()
}
