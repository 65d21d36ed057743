package status

import (
	"context"
	"math/bits"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
)

// Activity holds a node's counters, from which two observations give rates. They
// leave out the commands with which nodes are watched.
type Activity struct {
	// Time is when they were read, on the observer's clock.
	Time     time.Time `json:"time"`
	Requests int64     `json:"requests"`
	// Latency[i] counts the commands that ran for up to 2^i microseconds, and for over half of that.
	Latency []int64 `json:"latency,omitempty"`
}

// sample is what one node said in the second round.
type sample struct {
	node     *Node
	time     time.Time
	commands string // INFO commandstats
	replies  map[Part]*redis.Cmd
}

func (s *sample) take(ctx context.Context, client *redis.Client, parts []Part) {
	pipe := client.Pipeline()
	commands := pipe.Info(ctx, "commandstats")
	for _, part := range parts {
		command, subcommand, _ := strings.Cut(string(part), " ")
		s.replies[part] = pipe.Do(ctx, command, subcommand)
	}
	_, _ = pipe.Exec(ctx) // Each reply has its own error.
	s.time, s.commands = time.Now(), commands.Val()
}

// reply is zero for a part that was not asked for, or not given.
func (s *sample) reply(part Part) remote.Reply { return remote.ReplyOf(s.replies[part]) }

func (s *sample) activity() *Activity {
	a := &Activity{Time: s.time}
	for line := range strings.Lines(s.commands) {
		if name, rest, ok := strings.Cut(strings.TrimPrefix(line, "cmdstat_"), ":calls="); ok && !watches(name) {
			calls, _, _ := strings.Cut(rest, ",")
			a.Requests += number(calls)
		}
	}
	for name, entry := range s.reply(PartLatency).Pairs() {
		if !watches(name.Text()) {
			a.addHistogram(entry.Field("histogram_usec").List())
		}
	}
	return a
}

// addHistogram takes bounds that rise by about a factor of two, each followed by the count up to it.
func (a *Activity) addHistogram(items []remote.Reply) {
	for below := int64(0); len(items) >= 2; items = items[2:] {
		bucket, count := bits.Len64(uint64(items[0].Int())>>1), items[1].Int()
		for len(a.Latency) <= bucket {
			a.Latency = append(a.Latency, 0)
		}
		a.Latency[bucket] += count - below
		below = count
	}
}

// watches reports whether a command is one of those that monitors and replicas send unasked.
func watches(name string) bool {
	switch command, _, _ := strings.Cut(strings.ToLower(name), "|"); command {
	case "info", "cluster", "latency", "slowlog", "topkeys", "hello", "replconf":
		return true
	}
	return false
}
