package proxy

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"shoal/internal/observe/activity"
	"shoal/internal/observe/dashboard"
	"shoal/internal/observe/metrics"
	"shoal/internal/observe/web"
	"shoal/internal/wire/remote"
)

// serveHTTP opens http-port, if that is set.
func (p *Proxy) serveHTTP() (stop func(), err error) {
	if p.settings().HTTPPort == 0 {
		return func() {}, nil
	}
	page := dashboard.New(dashboard.Options{Seeds: p.nodes, Dialer: p.anonymousDialer, Cluster: true})
	server, err := web.Listen(web.Options{
		Settings: p.options.Settings, Certs: p.certs, Guard: guard{p}, Logger: p.options.Logger,
		Routes: slices.Concat(
			[]web.Route{metrics.Route(p.scrape)}, page.Routes(), web.Profiles(p.options.Settings),
			web.Probes(func(context.Context) error { return p.watcher.Ready() }, nil),
		),
	})
	if err != nil {
		return nil, err
	}
	server.Serve()
	return func() { _, _ = server.Close(), page.Close() }, nil
}

func (p *Proxy) scrape(out metrics.Scrape) {
	p.Scrape(out)
	out.Flag("proxy_ready", "Whether a node has lately confirmed the slot map.", p.watcher.Ready() == nil)
	out.Budgets(p.memory, p.settings())
	out.Certificate(p.certs)
}

// Scrape gives the series that are the proxy's own, and not those of its process.
func (p *Proxy) Scrape(out metrics.Scrape) {
	if p == nil {
		return
	}
	s := p.collect()
	for i, n := range s.commands {
		if n > 0 {
			out.Counter("proxy_commands_total", "Requests from clients.", n, metrics.Label{Name: "command", Value: p.table.names[i]})
		}
	}
	for _, f := range s.figures() {
		if strings.HasSuffix(f.name, "_total") {
			out.Counter("proxy_"+f.name, f.help, *f.value)
		} else {
			out.Gauge("proxy_"+f.name, f.help, *f.value)
		}
	}
	var bounds []time.Duration
	for i := range latencyBuckets {
		bounds = append(bounds, leastLatency<<i)
	}
	out.Histogram("proxy_request_duration_seconds", "From reading a request to reading its node's reply, without blocking commands.", bounds, s.latencies[:], s.latencySum)
	out.Gauge("proxy_clients", "Connected clients.", p.open.Load())
	out.Counter("proxy_connections_total", "Clients that were accepted.", p.accepted.Load())
	out.Counter("proxy_rejected_connections_total", "Clients that were turned away.", p.rejected.Load())
}

// nodes returns the addresses of the nodes, those that have failed last.
func (p *Proxy) nodes() []string {
	m := p.watcher.Map()
	if m == nil {
		return p.options.Seeds
	}
	all := slices.Sorted(maps.Keys(m.Nodes))
	failed := func(address string) bool { return m.Nodes[address].Failed }
	return append(slices.DeleteFunc(slices.Clone(all), failed), slices.DeleteFunc(all, func(address string) bool { return !failed(address) })...)
}

func (p *Proxy) anonymousDialer() *remote.Dialer {
	return &remote.Dialer{TLS: p.options.Dialer.TLS, Name: activity.WatcherName}
}
