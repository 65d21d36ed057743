package proxy

import (
	"math/bits"
	"slices"
	"time"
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
	gaps, cacheHits, cacheMisses, bytesIn, bytesOut                       int64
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
		{"gaps_total", "Subscribers and tracking clients that were closed, since they may have missed something.", &s.gaps},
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
func (p *Proxy) collect() stats {
	total := newStats(p.table)
	p.visit(func(l *loop) { total.add(l.snapshot()) })
	return total
}
