// Package metrics owns what Prometheus sees: the names of the series, and how
// each is read, at the time of a scrape, from counters that other packages keep.
// It may import the server and all below it.
package metrics

import (
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"shoal/internal/base/version"
	"shoal/internal/observe/web"
)

const maxScrapes = 8

// Route returns /metrics: the process, the Go runtime, and what collect reports.
func Route(collect func(Scrape)) web.Route {
	registry := prometheus.NewRegistry()
	registry.MustRegister(&collector{collect: collect}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// Compressing would take more of the server's time than all the rest.
	options := promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, DisableCompression: true}
	return web.Route{Pattern: "/metrics", Needs: []string{"INFO"}, Handler: promhttp.HandlerFor(registry, options)}
}

type collector struct {
	collect      func(Scrape)
	descriptions sync.Map // by name
}

// Describe names nothing, since the series depend on the node's role.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	s := Scrape{c, out}
	s.Gauge("build_info", "The release, as a label.", 1, Label{"version", version.Shoal})
	c.collect(s)
}

// Scrape takes the samples of one scrape. It puts "shoal_" before their names.
type Scrape struct {
	collector *collector
	out       chan<- prometheus.Metric
}

// Label tells the series of one name apart. Its value is never a key.
type Label struct{ Name, Value string }

func (s Scrape) describe(name, help string, labels []Label) (description *prometheus.Desc, values []string) {
	names := make([]string, len(labels))
	for i, label := range labels {
		names[i], values = label.Name, append(values, strings.ToValidUTF8(label.Value, "?"))
	}
	known, found := s.collector.descriptions.Load(name)
	if !found {
		known, _ = s.collector.descriptions.LoadOrStore(name, prometheus.NewDesc("shoal_"+name, help, names, nil))
	}
	return known.(*prometheus.Desc), values //nolint:forcetypeassert // nothing else is stored
}

func (s Scrape) sample(kind prometheus.ValueType, name, help string, value float64, labels []Label) {
	description, values := s.describe(name, help, labels)
	s.out <- prometheus.MustNewConstMetric(description, kind, value, values...)
}

// Counter adds a count that only rises, until a restart or CONFIG RESETSTAT.
func (s Scrape) Counter(name, help string, n int64, labels ...Label) {
	s.sample(prometheus.CounterValue, name, help, float64(n), labels)
}

// Gauge adds a present value.
func (s Scrape) Gauge(name, help string, n int64, labels ...Label) {
	s.sample(prometheus.GaugeValue, name, help, float64(n), labels)
}

// Real adds a present value that has a fraction.
func (s Scrape) Real(name, help string, value float64, labels ...Label) {
	s.sample(prometheus.GaugeValue, name, help, value, labels)
}

// Flag adds 1 or 0.
func (s Scrape) Flag(name, help string, yes bool, labels ...Label) {
	if yes {
		s.Gauge(name, help, 1, labels...)
	} else {
		s.Gauge(name, help, 0, labels...)
	}
}

// Histogram adds durations. counts[i] of them lie above the bound before, and up
// to bounds[i]. One more count is of those above the last bound.
func (s Scrape) Histogram(name, help string, bounds []time.Duration, counts []int64, sum time.Duration, labels ...Label) {
	var total uint64
	buckets := make(map[float64]uint64, len(bounds))
	for i, n := range counts {
		if total += uint64(n); i < len(bounds) {
			buckets[bounds[i].Seconds()] = total
		}
	}
	description, values := s.describe(name, help, labels)
	s.out <- prometheus.MustNewConstHistogram(description, total, sum.Seconds(), buckets, values...)
}
