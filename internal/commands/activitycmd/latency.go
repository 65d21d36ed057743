package activitycmd

import (
	"slices"
	"strings"
	"time"

	"shoal/internal/engine"
	"shoal/internal/observe/activity"
)

func (f Family) latencyCommand() *engine.Spec {
	const flags = admin | engine.NoScript
	tips := []string{varies, everyNode, "response_policy:special"}
	return &engine.Spec{
		Name: "LATENCY", Arity: -2, Group: engine.Server, Summary: "Inspects spikes of latency, and the times of commands.",
		Subcommands: []*engine.Spec{{
			Name: "LATEST", Arity: 2, Flags: flags, Tips: tips, Run: f.latest,
			Summary:    "Returns each event's latest spike, its longest, and their sum and count.",
			Difference: "The events are `command`, `fast-command` and `eventloop`.",
		}, {
			Name: "HISTORY", Arity: 3, Flags: flags, Tips: tips, Run: f.history,
			Summary: "Returns an event's recent spikes.",
		}, {
			Name: "GRAPH", Arity: 3, Flags: flags, Tips: tips, Run: f.graph,
			Summary:    "Draws an event's recent spikes.",
			Difference: "It draws a line for each.",
		}, {
			Name: "DOCTOR", Arity: 2, Flags: flags, Tips: tips, Run: f.doctor,
			Summary:    "Describes the spikes, and says where to look.",
			Difference: "The advice is Shoal's own.",
		}, {
			Name: "RESET", Arity: -2, Flags: flags, Tips: []string{everyNode, "response_policy:agg_sum"}, Run: f.resetSpikes,
			Summary: "Forgets the spikes of some events, or of all.",
		}, {
			Name: "HISTOGRAM", Arity: -2, Flags: flags, Tips: tips, Run: f.histograms,
			Summary:    "Returns the cumulative distribution of the times of some commands, or of all.",
			Difference: "The bounds are powers of two. Under load the counts are [estimates](troubleshooting.md#what-is-sampled).",
		}},
	}
}

func (f Family) latest(c *engine.Call) error {
	all := f.Activity.Spikes.All()
	c.Reply.Array(len(all))
	for _, h := range all {
		last := h.Recent[len(h.Recent)-1]
		c.Reply.Array(6)
		c.Reply.BulkString(string(h.Event))
		for _, n := range []int64{last.Second, last.Took.Milliseconds(), h.Longest.Milliseconds(), h.Sum.Milliseconds(), h.Count} {
			c.Reply.Int(n)
		}
	}
	return nil
}

// asked returns the history of the event that a request names, or an empty one.
func (f Family) asked(c *engine.Call) activity.History {
	for _, h := range f.Activity.Spikes.All() {
		if string(h.Event) == string(c.Args[2]) {
			return h
		}
	}
	return activity.History{}
}

func (f Family) history(c *engine.Call) error {
	spikes := f.asked(c).Recent
	c.Reply.Array(len(spikes))
	for _, spike := range spikes {
		c.Reply.Array(2)
		c.Reply.Int(spike.Second)
		c.Reply.Int(spike.Took.Milliseconds())
	}
	return nil
}

func (f Family) resetSpikes(c *engine.Call) error {
	var events []activity.Event
	for _, name := range c.Args[2:] {
		events = append(events, activity.Event(name))
	}
	c.Reply.Count(f.Activity.Spikes.Reset(events...))
	return nil
}

func (f Family) histograms(c *engine.Call) error {
	names := map[string]bool{}
	for _, name := range c.Args[2:] {
		names[strings.ToLower(string(name))] = true
	}
	commands := slices.DeleteFunc(f.Activity.Commands(), func(stats activity.Command) bool {
		parent, _, _ := strings.Cut(stats.Name, "|")
		return !c.Settings.LatencyTracking || stats.Latency.Count() == 0 || len(names) > 0 && !names[stats.Name] && !names[parent]
	})
	c.Reply.Map(len(commands))
	for i := range commands {
		times := &commands[i].Latency
		c.Reply.BulkString(commands[i].Name)
		c.Reply.Map(2)
		c.Reply.Field("calls").Int(times.Count())
		c.Reply.BulkString("histogram_usec")
		mark, buckets := c.Reply.Mark(), 0
		for bound, below, all := time.Microsecond, int64(0), times.Count(); below < all; bound *= 2 {
			if n := times.AtMost(bound); n > below {
				c.Reply.Int(bound.Microseconds())
				c.Reply.Int(n)
				below, buckets = n, buckets+1
			}
		}
		c.Reply.MapAt(mark, buckets)
	}
	return nil
}
