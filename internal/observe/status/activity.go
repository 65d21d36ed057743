package status

import (
	"cmp"
	"context"
	"math/bits"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/observe/activity"
	"shoal/internal/wire/remote"
)

// Activity holds a node's counters, from which two observations give rates. They
// leave out the commands with which nodes are watched, and what a node loads from a file or a move.
type Activity struct {
	// Time is when they were read, on the observer's clock.
	Time time.Time `json:"time"`
	// Requests come from clients, so a replica's copies of writes are none.
	Requests int64 `json:"requests"`
	// Latency[i] counts the commands that ran for up to 2^i microseconds, and for over half of that.
	Latency []int64 `json:"latency,omitempty"`
}

// sample is what one node said in the second round.
type sample struct {
	node    *Node
	time    time.Time
	stats   remote.Info
	replies map[Part]*redis.Cmd
}

func (s *sample) take(ctx context.Context, client *redis.Client, parts []Part) {
	pipe := client.Pipeline()
	stats := pipe.Info(ctx, "stats")
	for _, part := range parts {
		args := remote.Args(strings.Fields(string(part)))
		if part == PartSlow {
			args = append(args, mostSlowRead)
		}
		s.replies[part] = pipe.Do(ctx, args...)
	}
	_, _ = pipe.Exec(ctx) // Each reply has its own error.
	s.time, s.stats = time.Now(), remote.Info(stats.Val())
}

// reply is zero for a part that was not asked for, or not given.
func (s *sample) reply(part Part) remote.Reply { return remote.ReplyOf(s.replies[part]) }

func (s *sample) activity() *Activity {
	// 0.1.0 has only the count of all commands.
	a := &Activity{Time: s.time, Requests: number(cmp.Or(s.stats.Field("shoal_client_requests"), s.stats.Field("total_commands_processed")))}
	for name, entry := range s.reply(PartLatency).Pairs() {
		if !activity.IsWatching(name.Text()) {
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
