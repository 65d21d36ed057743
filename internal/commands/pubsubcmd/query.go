package pubsubcmd

import (
	"shoal/internal/engine"
	"shoal/internal/engine/pubsub"
)

func (f *Family) queryCommand() *engine.Spec {
	return &engine.Spec{
		Name: "PUBSUB", Arity: -2, Summary: "Describes the subscriptions on this node.",
		Subcommands: []*engine.Spec{
			{Name: "CHANNELS", Arity: -2, Flags: anyState, Run: f.list(pubsub.Channel), Summary: "Lists the channels that have subscribers."},
			{Name: "SHARDCHANNELS", Arity: -2, Flags: anyState, Run: f.list(pubsub.Shard), Summary: "Lists the shard channels that have subscribers."},
			{Name: "NUMSUB", Arity: -2, Flags: anyState, Run: f.count(pubsub.Channel), Summary: "Counts the subscribers of channels."},
			{Name: "SHARDNUMSUB", Arity: -2, Flags: anyState, Run: f.count(pubsub.Shard), Summary: "Counts the subscribers of shard channels."},
			{
				Name: "NUMPAT", Arity: 2, Flags: anyState, Summary: "Counts the patterns that have subscribers.",
				Run: func(c *engine.Call) error {
					c.Reply.Count(f.hub.Len(pubsub.Pattern))
					return nil
				},
			},
		},
	}
}

func (f *Family) list(kind pubsub.Kind) func(*engine.Call) error {
	return func(c *engine.Call) error {
		pattern := "*"
		if len(c.Args) > 3 {
			return c.Misused()
		} else if len(c.Args) == 3 {
			pattern = string(c.Args[2])
		}
		names := f.hub.Names(kind, pattern)
		c.Reply.Strings(names)
		return nil
	}
}

func (f *Family) count(kind pubsub.Kind) func(*engine.Call) error {
	return func(c *engine.Call) error {
		c.Reply.Array(2 * len(c.Args[2:]))
		for _, name := range c.Args[2:] {
			c.Reply.Bulk(name)
			c.Reply.Count(f.hub.Audience(kind, name))
		}
		return nil
	}
}
