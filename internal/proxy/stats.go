package proxy

import (
	"context"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"strings"
	"time"

	"shoal/internal/base/version"
	"shoal/internal/engine"
)

// Latencies are counted in buckets whose bounds double from leastLatency.
const (
	leastLatency   = 32 * time.Microsecond
	latencyBuckets = 20
)

// stats are the counters of one loop, or their sum.
type stats struct {
	commands   []int64 // by verb
	latencies  [latencyBuckets + 1]int64
	latencySum time.Duration

	errors, moved, asked, referred, retries, timeouts, unknown, overflows int64
	cacheHits, cacheMisses, bytesIn, bytesOut                             int64
	// These are read when the counters are.
	links, held, cacheSize int64
}

func newStats(t *table) stats { return stats{commands: make([]int64, len(t.names))} }

// observe counts the time from the round that read a request to the round that read its reply.
func (s *stats) observe(r *request, now time.Duration) {
	if r.traits&blocks == 0 {
		took := now - r.began
		s.latencies[min(latencyBuckets, bits.Len64(uint64(max(0, took-1)/leastLatency)))]++
		s.latencySum += took
	}
}

// figure is a number that INFO shows as proxy_NAME, and /metrics as shoal_proxy_NAME.
type figure struct {
	name, help string
	value      *int64
}

// figures lists all but the commands and the latencies. The names of counters end in _total.
func (s *stats) figures() []figure {
	return []figure{
		{"errors_total", "Error replies to clients.", &s.errors},
		{"moved_total", "MOVED replies that were followed.", &s.moved},
		{"asked_total", "ASK replies that were followed.", &s.asked},
		{"referred_total", "Requests that a node undid because they needed several slots, and that were sent again.", &s.referred},
		{"retries_total", "Requests that were held again after a refusal or a broken connection.", &s.retries},
		{"timeouts_total", "Requests that no node took in time.", &s.timeouts},
		{"unknown_outcomes_total", "Writes whose connection broke before their reply, so that their clients were closed.", &s.unknown},
		{"client_overflows_total", "Clients that were closed for the size of their buffers.", &s.overflows},
		{"cache_hits_total", "Reads that the cache answered.", &s.cacheHits},
		{"cache_misses_total", "Reads that the cache could have answered, and passed on.", &s.cacheMisses},
		{"input_bytes_total", "Bytes from clients.", &s.bytesIn},
		{"output_bytes_total", "Bytes to clients.", &s.bytesOut},
		{"node_connections", "Connections to nodes.", &s.links},
		{"held_requests", "Requests that wait for a node to take them.", &s.held},
		{"cache_bytes", "The size of the cache.", &s.cacheSize},
	}
}

func (s *stats) add(other *stats) {
	for i, n := range other.commands {
		s.commands[i] += n
	}
	for i, n := range other.latencies {
		s.latencies[i] += n
	}
	s.latencySum += other.latencySum
	figures := s.figures()
	for i, f := range other.figures() {
		*figures[i].value += *f.value
	}
}

func (l *loop) snapshot() *stats {
	s := l.stats
	s.commands, s.links = slices.Clone(s.commands), int64(len(l.links))
	for _, c := range l.holding {
		s.held += int64(c.held)
	}
	if l.cache != nil {
		s.cacheSize = int64(l.cache.Size())
	}
	return &s
}

// collect asks each loop for its counters, so that counting needs no atomic operation. A loop must not call it.
func (p *Proxy) collect(ctx context.Context) stats {
	total, answers := newStats(p.table), make(chan *stats, len(p.loops))
	for _, l := range p.loops {
		if !l.Post(func() { answers <- l.snapshot() }) {
			continue
		}
		select {
		case s := <-answers:
			total.add(s)
		case <-ctx.Done():
		}
	}
	return total
}

// info answers without any node, so that a client's check for readiness does not wait for a dead one.
func (c *client) info(call call) error {
	l, p := c.loop, c.loop.proxy
	wanted := func(section string) bool {
		return len(call.args) == 1 || slices.ContainsFunc(call.args[1:], func(arg []byte) bool {
			return engine.Is(arg, strings.ToUpper(section)) || engine.Is(arg, "ALL") || engine.Is(arg, "DEFAULT") || engine.Is(arg, "EVERYTHING")
		})
	}
	sections := slices.DeleteFunc([]string{"Server", "Clients", "Persistence", "Stats", "Replication", "Cluster", "Proxy"}, func(s string) bool { return !wanted(s) })
	// It stands in the queue as a request that is sent, until the other loops have answered.
	r := c.newRequest(0, keyless)
	r.state = sent
	c.queue.push(r)
	p.running.Go(func() {
		text := p.describe(sections)
		l.Post(func() {
			if !c.closed {
				w := c.compose()
				w.Text(text)
				c.finish(r, w.Buf)
				c.deliver()
				c.activate()
			}
		})
	})
	return nil
}

func (p *Proxy) describe(sections []string) string {
	s, m := p.collect(p.closing), p.watcher.Map()
	var text strings.Builder
	line := func(format string, values ...any) { fmt.Fprintf(&text, format+"\r\n", values...) }
	for i, section := range sections {
		if i > 0 {
			line("")
		}
		switch line("# %s", section); section {
		case "Server":
			line("redis_version:%s\r\nshoal_version:%s\r\nredis_mode:standalone", version.Redis, version.Shoal)
			line("process_id:%d\r\ntcp_port:%d", os.Getpid(), p.settings.MainPort())
			line("uptime_in_seconds:%d\r\nuptime_in_days:%d", time.Since(p.started)/time.Second, time.Since(p.started)/(24*time.Hour))
		case "Clients":
			line("connected_clients:%d\r\nmaxclients:%d", p.open.Load(), p.settings.MaxClients)
		case "Persistence":
			line("loading:0")
		case "Stats":
			var commands int64
			for _, n := range s.commands {
				commands += n
			}
			line("total_connections_received:%d\r\ntotal_commands_processed:%d\r\nrejected_connections:%d", p.accepted.Load(), commands, p.rejected.Load())
		case "Replication":
			line("role:master\r\nconnected_slaves:0")
		case "Cluster":
			line("cluster_enabled:0")
		default:
			line("proxy_topology_version:%d\r\nproxy_shards:%d\r\nproxy_nodes:%d", m.Version, len(m.Samples()), len(m.Nodes))
			for _, f := range s.figures() {
				line("proxy_%s:%d", f.name, *f.value)
			}
		}
	}
	return text.String()
}
