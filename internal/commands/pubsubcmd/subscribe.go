package pubsubcmd

import (
	"slices"

	"shoal/internal/engine"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/pubsub"
	"shoal/slots"
)

func (f *Family) subscribeCommands() []*engine.Spec {
	const flags = anyState | engine.NoScript
	channels := []engine.KeySpec{engine.KeysFrom(1, engine.NotKey)}
	return []*engine.Spec{
		{Name: "SUBSCRIBE", Arity: -2, Flags: flags, Channels: allChannels, Run: f.subscribe(pubsub.Channel), Summary: "Listens to channels."},
		{
			Name: "PSUBSCRIBE", Arity: -2, Flags: flags, Channels: allPatterns, Run: f.subscribe(pubsub.Pattern),
			Summary: "Listens to the channels that match patterns.",
		},
		{
			Name: "SSUBSCRIBE", Arity: -2, Flags: flags, Keys: channels, Channels: allChannels, Slot: firstChannelSlot, Run: f.subscribeToShard,
			Summary: "Listens to shard channels of one slot.",
		},
		{Name: "UNSUBSCRIBE", Arity: -1, Flags: flags, Run: f.unsubscribe(pubsub.Channel), Summary: "Stops listening to some channels, or to all."},
		{Name: "PUNSUBSCRIBE", Arity: -1, Flags: flags, Run: f.unsubscribe(pubsub.Pattern), Summary: "Stops listening to some patterns, or to all."},
		{
			Name: "SUNSUBSCRIBE", Arity: -1, Flags: flags, Keys: channels, Run: f.unsubscribe(pubsub.Shard),
			Summary: "Stops listening to some shard channels, or to all.", Difference: "Is never redirected, and takes channels of any slots.",
		},
	}
}

func allChannels(args [][]byte) (names [][]byte, patterns bool) { return args[1:], false }
func allPatterns(args [][]byte) (names [][]byte, patterns bool) { return args[1:], true }

// membership ends a client's subscriptions with its connection.
type membership struct{ hub *pubsub.Hub }

func (m *membership) Detach(c *clients.Client) { m.hub.Leave(&c.Subscriber) }

func (f *Family) subscribe(kind pubsub.Kind) func(*engine.Call) error {
	return func(c *engine.Call) error {
		hub, size := f.hub, c.Client.Subscriber.Size()
		for _, name := range c.Args[1:] {
			size += pubsub.SubscriptionSize(name)
		}
		if size > c.Settings.ClientQueryBufferLimit {
			return engine.Error("ERR the subscriptions are larger than client-query-buffer-limit")
		}
		clients.Attached[membership](c.Client).hub = hub
		hub.CatchUp()
		// An earlier dismissal must not seem to undo this.
		c.FlushPushes()
		for _, name := range c.Args[1:] {
			hub.Subscribe(&c.Client.Subscriber, c.Client, kind, string(name))
			confirm(c, kind, name)
		}
		// A change of rules since the check may have looked for subscribers too early.
		if !c.May(c.Spec, c.Args) {
			c.Hangup()
		}
		return nil
	}
}

func (f *Family) subscribeToShard(c *engine.Call) error {
	slot := slots.Of(c.Args[1])
	switch {
	case c.InTransaction():
		return engine.Error("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
	case c.Sharded() && slices.ContainsFunc(c.Args[2:], func(name []byte) bool { return slots.Of(name) != slot }):
		return engine.ErrCrossSlot
	}
	err := f.subscribe(pubsub.Shard)(c)
	// The slot may have left since the command was routed, and Run have looked already.
	if f.hasLeft(c.Args[1]) {
		f.recheck.Send()
	}
	return err
}

func (f *Family) unsubscribe(kind pubsub.Kind) func(*engine.Call) error {
	return func(c *engine.Call) error {
		hub, s, names := f.hub, &c.Client.Subscriber, c.Args[1:]
		if hub.CatchUp(); len(names) == 0 {
			names = nil
			for _, name := range hub.NamesOf(s, kind) {
				names = append(names, []byte(name))
			}
		}
		for _, name := range names {
			hub.Unsubscribe(s, kind, string(name))
			c.FlushPushes()
			confirm(c, kind, name)
		}
		if len(names) == 0 {
			c.FlushPushes()
			c.Reply.Push(3)
			c.Reply.BulkString(c.Spec.FullName())
			c.Reply.Null()
			c.Reply.Count(remaining(s, kind))
		}
		return nil
	}
}

func confirm(c *engine.Call, kind pubsub.Kind, name []byte) {
	c.Reply.Push(3)
	c.Reply.BulkString(c.Spec.FullName())
	c.Reply.Bulk(name)
	c.Reply.Count(remaining(&c.Client.Subscriber, kind))
}

// remaining is the count in a confirmation. Channels and patterns share one.
func remaining(s *pubsub.Subscriber, kind pubsub.Kind) int {
	if kind == pubsub.Shard {
		return s.Count(kind)
	}
	return s.Count(pubsub.Channel) + s.Count(pubsub.Pattern)
}
