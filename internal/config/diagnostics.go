package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// Diagnostics holds the settings of what a node records about its commands.
type Diagnostics struct {
	// SlowlogThreshold is negative while the slow log is off.
	SlowlogThreshold time.Duration
	SlowlogMaxLen    int
	// LargeRequest and LargeReply are in bytes, or negative while that log is off.
	LargeRequest, LargeReply                int
	LargeRequestsMaxLen, LargeRepliesMaxLen int
	// LatencyThreshold is 0 while the latency monitor is off.
	LatencyThreshold   time.Duration
	LatencyTracking    bool
	LatencyPercentiles []float64
	ClusterSlotStats   bool
}

func diagnosticSettings() []setting {
	return []setting{
		{
			name: "slowlog-log-slower-than", aliases: []string{"commandlog-execution-slower-than"}, effect: works, initial: "10000",
			value: scaled(func(s *Settings) *time.Duration { return &s.SlowlogThreshold }, "microseconds, ", time.Microsecond, parseInteger, -1, math.MaxInt64),
			doc:   "A command that takes this long enters the [slow log](troubleshooting.md#slow-commands). -1 turns that off. Below 1000, every command is timed, which costs speed.",
		},
		{
			name: "slowlog-max-len", aliases: []string{"commandlog-slow-execution-max-len"}, effect: works, initial: "128",
			value: integer(func(s *Settings) *int { return &s.SlowlogMaxLen }, 0, math.MaxInt64),
			doc:   "How many entries the slow log keeps, of up to 5 KiB each.",
		},
		{
			name: "commandlog-request-larger-than", effect: works, initial: "1048576",
			value: scaled(func(s *Settings) *int { return &s.LargeRequest }, "bytes, ", 1, parseInteger, -1, math.MaxInt64),
			doc:   "A request of this size enters the [log of large requests](info.md#large-requests-and-replies). -1 turns that off. Up to 65536, every command is timed, which costs speed.",
		},
		{
			name: "commandlog-large-request-max-len", effect: works, initial: "128",
			value: integer(func(s *Settings) *int { return &s.LargeRequestsMaxLen }, 0, math.MaxInt64),
			doc:   "How many entries that log keeps.",
		},
		{
			name: "commandlog-reply-larger-than", effect: works, initial: "1048576",
			value: scaled(func(s *Settings) *int { return &s.LargeReply }, "bytes, ", 1, parseInteger, -1, math.MaxInt64),
			doc:   "A command with a reply of this size enters the log of large replies. -1 turns that off. Up to 262144, every command is timed.",
		},
		{
			name: "commandlog-large-reply-max-len", effect: works, initial: "128",
			value: integer(func(s *Settings) *int { return &s.LargeRepliesMaxLen }, 0, math.MaxInt64),
			doc:   "How many entries that log keeps.",
		},
		{
			name: "latency-monitor-threshold", effect: works, initial: "0",
			value: milliseconds(func(s *Settings) *time.Duration { return &s.LatencyThreshold }, 0, math.MaxInt64),
			doc:   "A command, or a round of an event loop, that takes this long is a spike for `LATENCY`. 0 turns that off.",
		},
		{
			name: "latency-tracking", effect: works, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.LatencyTracking }),
			doc:   "Whether `INFO latencystats` and `LATENCY HISTOGRAM` list anything. Commands are sampled either way.",
		},
		{
			name: "latency-tracking-info-percentiles", effect: works, initial: "50 99 99.9",
			value: typed(func(s *Settings) *[]float64 { return &s.LatencyPercentiles }, "numbers, 0 to 100", parsePercentiles, formatPercentiles).asList(),
			doc:   "The percentiles in `INFO latencystats`: 100 of them at most.",
		},
		{
			name: "cluster-slot-stats-enabled", effect: works, initial: "no",
			value: boolean(func(s *Settings) *bool { return &s.ClusterSlotStats }),
			doc:   "Adds each slot's time and traffic to `CLUSTER SLOT-STATS`. Every command is then timed, which costs speed.",
		},
	}
}

func parsePercentiles(text string) (percentiles []float64, _ error) {
	const most = 100
	for word := range strings.FieldsSeq(text) {
		p, err := strconv.ParseFloat(word, 64)
		switch {
		case err != nil || math.IsNaN(p):
			return nil, errors.New("Invalid latency-tracking-info-percentiles parameters")
		case p < 0 || p > 100:
			return nil, errors.New("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]")
		case len(percentiles) == most:
			return nil, errors.New("latency-tracking-info-percentiles takes at most 100 parameters")
		}
		percentiles = append(percentiles, p)
	}
	return percentiles, nil
}

func formatPercentiles(percentiles []float64) string {
	texts := make([]string, len(percentiles))
	for i, p := range percentiles {
		texts[i] = strconv.FormatFloat(p, 'f', -1, 64)
	}
	return strings.Join(texts, " ")
}
