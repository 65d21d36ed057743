package pubsubcmd

import (
	"fmt"

	"shoal/internal/engine"
	"shoal/internal/engine/pubsub"
)

func (f *Family) publishCommands() []*engine.Spec {
	const (
		flags      = anyState | engine.Fast | engine.MayWrite
		difference = "In a cluster the channel and the message must come to less than 16 MiB."
	)
	publish := &engine.Spec{
		Name: "PUBLISH", Arity: 3, Flags: flags, Channels: firstChannel, Run: f.publish(pubsub.Channel),
		Summary: "Sends a message to a channel's subscribers on every node, and counts those on this one.", Difference: difference,
	}
	if f.replicated != nil {
		// Whatever appends to the log holds a slot, so that a change of role waits for it.
		publish.Slot = firstChannelSlot
	}
	return []*engine.Spec{publish, {
		Name: "SPUBLISH", Arity: 3, Flags: flags, Channels: firstChannel, Keys: engine.FirstKey(engine.NotKey), Slot: firstChannelSlot,
		Run:     f.publish(pubsub.Shard),
		Summary: "Sends a message to a shard channel's subscribers in its shard, and counts those on this node.", Difference: difference,
	}}
}

func firstChannel(args [][]byte) (names [][]byte, patterns bool) { return args[1:2], false }

func (f *Family) publish(kind pubsub.Kind) func(*engine.Call) error {
	return func(c *engine.Call) error {
		m := pubsub.Message{Kind: kind, Channel: c.Args[1], Payload: c.Args[2], Local: c.Replaying()}
		switch {
		case c.Replaying() && c.State().Loading:
			return nil // it was heard before the file was written
		case !m.Local && c.Settings.ClusterEnabled && m.Size() > pubsub.MaxClusterMessage:
			return fmt.Errorf("the channel and the message are %d bytes, and a cluster carries at most %d", m.Size(), pubsub.MaxClusterMessage)
		}
		heard, err := c.Publish(m)
		if err != nil {
			return err
		}
		if f.replicated != nil && f.replicated() {
			c.LogCommand(c.Spec.Name, c.Args[1:]...)
		}
		c.Reply.Count(heard)
		return nil
	}
}
