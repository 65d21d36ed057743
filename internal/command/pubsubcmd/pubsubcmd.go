// Package pubsubcmd holds the commands that subscribe, publish and list channels.
// It imports the command package and what lies below it.
package pubsubcmd

import (
	"context"
	"slices"

	"shoal/internal/admission"
	"shoal/internal/command"
	"shoal/internal/pubsub"
	"shoal/slots"
)

const anyState = command.PubSub | command.Loading | command.Stale

// Family is the commands of one node.
type Family struct {
	engine *command.Engine
	// replicated reports whether the log has replicas to carry a message to.
	replicated func() bool
	// recheck makes Run look for shard channels that have left.
	recheck chan struct{}
}

// New returns the family. Outside a cluster, a message joins the log while replicated reports true.
func New(engine *command.Engine, replicated func() bool) *Family {
	return &Family{engine: engine, replicated: replicated, recheck: make(chan struct{}, 1)}
}

// Commands returns the specs.
func (f *Family) Commands() []*command.Spec {
	specs := slices.Concat(f.subscribeCommands(), f.publishCommands(), []*command.Spec{queryCommand()})
	for _, spec := range specs {
		spec.Group = command.Messaging
	}
	return specs
}

// Info returns the family's part of INFO.
func (f *Family) Info() []command.InfoSection {
	hub := f.engine.PubSub
	return []command.InfoSection{
		{Name: "Clients", Write: func(info *command.Info) { info.Int("pubsub_clients", hub.Subscribers()) }},
		{Name: "Stats", Write: func(info *command.Info) {
			info.Int("pubsub_channels", int64(hub.Len(pubsub.Channel)))
			info.Int("pubsub_patterns", int64(hub.Len(pubsub.Pattern)))
			info.Int("pubsubshard_channels", int64(hub.Len(pubsub.Shard)))
			info.Int("pubsub_dropped_messages", hub.Dropped.Load())
		}},
	}
}

// Run dismisses the subscribers of shard channels whose slot leaves, and all of
// them when a cluster's master steps down, until ctx ends.
func (f *Family) Run(ctx context.Context) {
	control := f.engine.Control
	for wasReplica := control.State().Replica; ; {
		changed, state := control.StateChanged(), control.State()
		if state.Routes != nil {
			steppedDown := state.Replica && !wasReplica
			f.engine.PubSub.Dismiss(func(channel string) bool { return steppedDown || f.hasLeft([]byte(channel)) })
		}
		wasReplica = state.Replica
		select {
		case <-changed:
		case <-f.recheck:
		case <-ctx.Done():
			return
		}
	}
}

func (f *Family) hasLeft(channel []byte) bool {
	routes := f.engine.Control.State().Routes
	if routes == nil {
		return false
	}
	status := routes.Slots[slots.Of(channel)].Status
	return status == admission.Elsewhere || status == admission.Unassigned
}

func firstChannelSlot(args [][]byte) (slots.Slot, bool) { return slots.Of(args[1]), true }
