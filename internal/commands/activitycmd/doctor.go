package activitycmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"shoal/internal/engine"
	"shoal/internal/observe/activity"
)

func (f Family) graph(c *engine.Call) error {
	const width = 60
	h := f.asked(c)
	if h.Count == 0 {
		return engine.Error(fmt.Sprintf("ERR No samples available for event '%.128s'", c.Args[2]))
	}
	byTime := func(a, b activity.Spike) int { return cmp.Compare(a.Took, b.Took) }
	high, low := slices.MaxFunc(h.Recent, byTime).Took, slices.MinFunc(h.Recent, byTime).Took
	var text strings.Builder
	fmt.Fprintf(&text, "%s - high %d ms, low %d ms (all time high %d ms)\n", h.Event, high.Milliseconds(), low.Milliseconds(), h.Longest.Milliseconds())
	for _, spike := range h.Recent {
		age := time.Since(time.Unix(spike.Second, 0)).Truncate(time.Second)
		fmt.Fprintf(&text, "%10v ago %7d ms %s\n", age, spike.Took.Milliseconds(), strings.Repeat("#", max(1, int(width*spike.Took/high))))
	}
	c.Reply.Text(text.String())
	return nil
}

var advice = map[activity.Event]string{
	activity.SlowEvent: "SLOWLOG GET names the commands, and TOPKEYS LENGTH the collections that take long to read whole.",
	activity.FastEvent: "These take long only on very large values, which TOPKEYS MEMORY lists, or when the host is short of CPU or swaps.",
	activity.RoundEvent: "A round runs all requests that have arrived, writes the append-only file and sends the replies. " +
		"If no command is slow, look for long pipelines, a slow disk, or a host that is short of CPU.",
}

func (f Family) doctor(c *engine.Call) error {
	var text strings.Builder
	for _, h := range f.Activity.Spikes.All() {
		fmt.Fprintf(&text, "%s: %d latency spikes, of %d ms on average and %d ms at worst.\n%s\n",
			h.Event, h.Count, h.Sum.Milliseconds()/h.Count, h.Longest.Milliseconds(), advice[h.Event])
	}
	switch threshold := c.Settings.LatencyThreshold; {
	case threshold == 0:
		text.WriteString("The latency monitor is off. CONFIG SET latency-monitor-threshold <milliseconds> turns it on.\n")
	case text.Len() == 0:
		fmt.Fprintf(&text, "Nothing has taken %d ms or more.\n", threshold.Milliseconds())
	}
	c.Reply.Text(text.String())
	return nil
}
