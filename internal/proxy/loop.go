package proxy

import (
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/proxy/hotkeys"
	"shoal/internal/proxy/routes"
	"shoal/internal/server/eventloop"
	"shoal/internal/wire/resp"
)

const (
	// retryEvery is how often held requests are tried again.
	retryEvery = 10 * time.Millisecond
	// checkEvery is how often links are checked.
	checkEvery = 100 * time.Millisecond
	// drainTime is how long a stopping proxy waits for the requests under way.
	drainTime = 2 * time.Second
)

// loop serves its clients over links of its own, so that it shares nothing with
// other loops. A round reads all that is ready, and then writes once to each socket.
type loop struct {
	*eventloop.Loop
	proxy  *Proxy
	routes *routes.Map
	// masters are the addresses of those that have slots.
	masters []string
	pause   pause
	// When held requests were last tried, links checked, and clients' buffers trimmed.
	retried, checked, trimmed time.Duration
	// stopAt is 0 until the proxy stops.
	stopAt time.Duration

	clients    int
	links      map[*link]struct{}
	identities map[login]*identity
	// The proxy's own requests check a login, or run as the user that reads the map. Within a node, own is nil.
	checker, own *identity
	outages      map[string]*outage
	// current holds the nodes that are known to have the topology of routes.
	current map[string]bool
	// era changes with the map and with the mode of any link.
	era   int64
	homes map[string]*home // by address
	// referrals holds when scripts were referred, by scriptID.
	referrals map[uint64]time.Duration
	scripts   scripts
	seed      maphash.Seed
	// unused is what all clients have left of their budget. maxBuffered is lower if that is small.
	unused, maxBuffered int
	// cache is nil if there is none.
	cache *hotkeys.Cache[reader]
	stats stats

	active  []*client // those with work in this round
	holding []*client // those that may have held requests or corked replies
	unsent  []*link

	shared, converted []byte
	args, keys        [][]byte
	writer            resp.Writer
	spare             []*request
	// The last command's spec and verb. Runs of one command are common.
	lastSpec *engine.Spec
	lastVerb *verb
}

// newLoop returns one of count loops, which share the proxy's memory equally.
func newLoop(p *Proxy, count int) (*loop, error) {
	events, err := eventloop.New(p.budget, &p.memory.Clients)
	if err != nil {
		return nil, err
	}
	l := &loop{
		Loop: events, proxy: p, shared: make([]byte, sharedInput), stats: newStats(p.table), maxBuffered: maxBuffered,
		links: map[*link]struct{}{}, identities: map[login]*identity{}, outages: map[string]*outage{},
		homes: map[string]*home{}, referrals: map[uint64]time.Duration{}, seed: maphash.MakeSeed(),
	}
	if p.writes != nil {
		l.cache = hotkeys.New[reader](p.options.CacheSize / count)
	}
	return l, nil
}

func (l *loop) Timeout() time.Duration {
	switch {
	case len(l.active) > 0 || len(l.unsent) > 0:
		return 0
	case len(l.holding) > 0 || l.pause.kind != admission.NoPause:
		return retryEvery
	case len(l.links) == 0 && l.stopAt == 0:
		return eventloop.SweepEvery
	}
	return checkEvery
}

func (l *loop) BeginRound() {}

func (l *loop) EndRound() {
	l.tick()
	l.finishRound()
	l.keepBudget()
	if l.stopAt != 0 && (l.clients == 0 || l.Now >= l.stopAt) {
		l.Stop()
	}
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
	if l.Now-l.retried < retryEvery {
		return
	}
	if l.pause.kind != admission.NoPause && l.Now >= l.pause.until {
		l.unpause()
	}
	if l.retryHeld(); l.Now-l.checked < checkEvery {
		return
	}
	l.checked = l.Now
	for k := range l.links {
		k.check()
	}
}

func (l *loop) retryHeld() {
	l.retried = l.Now
	l.holding = slices.DeleteFunc(l.holding, func(c *client) bool {
		if c.inHolding = c.held > 0 && !c.closed; !c.closed {
			c.activate()
		}
		return !c.inHolding
	})
}

func (l *loop) Sweep() {
	for _, id := range l.identities {
		id.sweep()
	}
	maps.DeleteFunc(l.outages, func(_ string, o *outage) bool { return l.Now-o.last > outageMemory })
	maps.DeleteFunc(l.homes, func(_ string, h *home) bool { return h.taken == 0 })
	maps.DeleteFunc(l.referrals, func(_ uint64, at time.Duration) bool { return l.Now-at > referralMemory })
	if l.cache != nil {
		l.cache.Sweep(l.Now)
	}
	l.args, l.keys, l.converted, l.writer = nil, nil, nil, resp.Writer{}
}

func (l *loop) adoptRoutes() {
	old := l.routes
	l.routes, l.current, l.masters = l.proxy.watcher.Map(), map[string]bool{}, nil
	for _, slot := range l.routes.Samples() {
		l.masters = append(l.masters, l.routes.Master(slot))
	}
	if old == nil {
		if l.checker = l.join(login{checks: true}); l.proxy.host == nil {
			l.own = l.join(l.proxy.ownLogin())
		}
	}
	for _, id := range l.identities {
		id.masters = make([]*link, len(l.routes.Shards))
	}
	l.era++
	for k := range l.links {
		k.adjust()
	}
	differ, replaced := compareShards(old, l.routes)
	for c := range l.allClients() {
		if c.reviewFeeds(); differ {
			c.written.widen(replaced)
		}
	}
	l.retryHeld()
}

// drain runs no further request, and ends the loop once all are answered.
func (l *loop) drain() {
	l.stopAt = l.Now + drainTime
	for c := range l.allClients() {
		c.leaving = true
		c.activate()
	}
}
