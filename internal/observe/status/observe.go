package status

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Part is a part of an Observation that needs a command of its own.
type Part string

// The parts, each named by its request.
const (
	PartJobs     Part = "CLUSTER GETSLOTMIGRATIONS"
	PartTimeline Part = "CLUSTER TOPOLOGY"
	PartLatency  Part = "LATENCY HISTOGRAM"
	PartHotKeys  Part = "TOPKEYS HOT"
	PartBigKeys  Part = "TOPKEYS MEMORY"
	PartSlow     Part = "SLOWLOG GET"
)

// Observation is an assessment, with what the nodes are doing and what has happened to them.
type Observation struct {
	Time time.Time `json:"time"`
	Assessment
	// Activity is by node id, for the nodes that answered.
	Activity     map[string]*Activity `json:"activity"`
	HotKeys      []HotKey             `json:"hot_keys"`
	BigKeys      []BigKey             `json:"big_keys"`
	SlowCommands []SlowCommand        `json:"slow_commands"`
	// Timeline starts with the latest.
	Timeline []Event `json:"timeline"`
	// Withheld are the parts that the user may not read, on some node at least.
	Withheld []Part `json:"withheld"`
}

// Observer makes observations. It changes nothing on the nodes.
type Observer struct {
	Dial Dial
	// Timeout is how long a node has for each of its answers.
	Timeout time.Duration
	// Standalone says that the seed is not in cluster mode.
	Standalone bool
	// ForOthers says that the readers are on other hosts, where advice that names a
	// loopback address would not reach the seed.
	ForOthers bool
	// May, if set, says whether to send the request of a Part at all.
	May func(request string) bool
}

// Needs returns the requests without which there is no observation.
func (o Observer) Needs() []string {
	if o.Standalone {
		return []string{"INFO"}
	}
	return []string{"INFO", "CLUSTER INFO", "CLUSTER MYID", "CLUSTER SHARDS", "CLUSTER NODES"}
}

// Observe is Gather and Assess, then a second round of questions to the nodes that answered.
func (o Observer) Observe(ctx context.Context, seed string) (*Observation, error) {
	parts := []Part{PartLatency, PartHotKeys, PartBigKeys, PartSlow}
	if !o.Standalone {
		parts = append(parts, PartJobs, PartTimeline, PartShared)
	}
	seen := &Observation{Activity: map[string]*Activity{}, Timeline: []Event{}, Withheld: []Part{}}
	for _, part := range parts {
		if o.May != nil && !o.May(string(part)) {
			seen.Withheld = append(seen.Withheld, part)
		}
	}
	g := newGathering(o.Dial, seed, o.Timeout)
	g.skipJobs = slices.Contains(seen.Withheld, PartJobs)
	g.skipLosses = slices.Contains(seen.Withheld, PartTimeline)
	g.skipDoubts = o.May != nil && !o.May(requestDoubts)
	gather := g.cluster
	if o.Standalone {
		gather = g.standalone
	}
	report, err := gather(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(seen.Withheld, PartShared) {
		g.compare(ctx, report)
	}
	if _, node := report.Find(report.sourceID); o.ForOthers && node != nil && !report.Readdressed {
		report.Source = node.Address
	}
	seen.Assessment = Assess(report)
	seen.add(g.sample(ctx, report, seen.Withheld))
	seen.Time = time.Now()
	return seen, ctx.Err()
}

// sample asks each node that answered for the parts that it has.
func (g *gathering) sample(ctx context.Context, report *Report, withheld []Part) (samples []*sample) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	var asking sync.WaitGroup
	for shard, node := range report.Nodes() {
		if node.Facts == nil {
			continue
		}
		parts := []Part{PartLatency, PartHotKeys, PartSlow}
		if node == &shard.Master {
			parts = append(parts, PartBigKeys)
		}
		if !report.Standalone && node.ID == report.sourceID {
			parts = append(parts, PartTimeline)
		}
		parts = slices.DeleteFunc(parts, func(part Part) bool { return slices.Contains(withheld, part) })
		client, s := g.dial(g.addressOf(node)), &sample{node: node, replies: map[Part]*redis.Cmd{}}
		samples = append(samples, s)
		asking.Go(func() { s.take(ctx, client, parts) })
	}
	asking.Wait()
	return samples
}

func (o *Observation) add(samples []*sample) {
	for _, s := range samples {
		for part, reply := range s.replies {
			if redis.IsPermissionError(reply.Err()) && !slices.Contains(o.Withheld, part) {
				o.Withheld = append(o.Withheld, part)
			}
		}
		if s.stats != "" {
			o.Activity[s.node.ID] = s.activity()
		}
		if encoded := s.reply(PartTimeline).Text(); encoded != "" {
			o.Timeline = o.timeline(encoded)
		}
	}
	slices.Sort(o.Withheld)
	o.HotKeys, o.BigKeys, o.SlowCommands = hotKeys(samples), bigKeys(samples), slowCommands(samples)
}
