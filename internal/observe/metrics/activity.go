package metrics

import (
	"time"

	"shoal/internal/observe/activity"
	"shoal/internal/observe/bigkeys"
)

// durationBounds are few, since each is a series for every command in use.
var durationBounds = [...]time.Duration{
	time.Microsecond, 3 * time.Microsecond, 10 * time.Microsecond, 30 * time.Microsecond, 100 * time.Microsecond, 300 * time.Microsecond,
	time.Millisecond, 3 * time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond, time.Second,
}

func (s Scrape) commands(a *activity.Activity) {
	commands := a.Commands()
	for i := range commands {
		c := &commands[i]
		name := Label{"command", c.Name}
		s.Counter("commands_total", "Commands that ran.", c.Calls, name)
		s.Counter("commands_failed_total", "Commands that ran and answered with an error.", c.Failed, name)
		s.Counter("commands_rejected_total", "Commands that were refused or redirected before they ran.", c.Rejected, name)

		var counts [len(durationBounds) + 1]int64
		var below int64
		for class, bound := range durationBounds {
			counts[class] = c.Latency.AtMost(bound) - below
			below += counts[class]
		}
		counts[len(durationBounds)] = c.Latency.Count() - below
		s.Histogram("command_duration_seconds", "How long commands took to run, estimated from a sample under load.", durationBounds[:], counts[:], c.Time, name)
	}
	s.Counter("slow_commands_total", "Commands that entered the slow log.", a.Slow.Total())
	s.errors(a.Errors())
}

func (s Scrape) errors(byCode map[string]int64) {
	const redirects = "Replies that sent a client to another node."
	s.Counter("redirects_total", redirects, byCode["MOVED"], Label{"kind", "moved"})
	s.Counter("redirects_total", redirects, byCode["ASK"], Label{"kind", "ask"})
	delete(byCode, "MOVED")
	delete(byCode, "ASK")
	// Prometheus sees no increase in the first sample of a series, so these start at 0.
	for _, code := range []string{"ERR", "OOM", "CLUSTERDOWN"} {
		byCode[code] += 0
	}
	for code, n := range byCode {
		s.Counter("errors_total", "Error replies, other than redirects.", n, Label{"code", code})
	}
}

// extremes says how hot and how big keys are, and not which.
func (s Scrape) extremes(a *activity.Activity, big *bigkeys.Finder) {
	var hottest activity.HotKey
	if top := a.Hot.Top(1, time.Now()); len(top) > 0 {
		hottest = top[0]
	}
	s.Real("hot_key_requests_per_second", "The rate of requests for the hottest key.", hottest.PerSecond)
	s.Real("hot_key_share", "Its part of all the node's requests for keys, from 0 to 1.", hottest.Share)

	var bytes, length int
	report := big.Latest()
	if len(report.ByMemory) > 0 {
		bytes = report.ByMemory[0].Bytes
	}
	if len(report.ByLength) > 0 {
		length = report.ByLength[0].Length
	}
	s.Gauge("big_key_bytes", "The memory of the biggest key.", int64(bytes))
	s.Gauge("big_key_length", "The members of the longest collection.", int64(length))
}
