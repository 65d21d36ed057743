// Package pubsubcmd holds the commands that subscribe, publish and list channels.
// It imports engine and what lies below it.
package pubsubcmd

import (
	"context"
	"slices"

	"shoal/internal/base/broadcast"
	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/pubsub"
	"shoal/slots"
)

const anyState = engine.PubSub | engine.Loading | engine.Stale

// Family is the commands of one port.
type Family struct {
	hub     *pubsub.Hub
	control *admission.Control
	// replicated reports whether the log has replicas to carry a message to.
	replicated func() bool
	// recheck makes Run look for shard channels that have left.
	recheck broadcast.Wakeup
}

// New returns the family. A message joins the log while replicated reports true; in a
// cluster, where the bus carries it, that is nil.
func New(hub *pubsub.Hub, control *admission.Control, replicated func() bool) *Family {
	return &Family{hub: hub, control: control, replicated: replicated, recheck: broadcast.NewWakeup()}
}

// Commands returns the specs.
func (f *Family) Commands() []*engine.Spec {
	specs := slices.Concat(f.subscribeCommands(), f.publishCommands(), []*engine.Spec{f.queryCommand()})
	for _, spec := range specs {
		spec.Group = engine.Messaging
	}
	return specs
}

// Info returns the family's part of INFO.
func (f *Family) Info() []engine.InfoSection {
	hub := f.hub
	return []engine.InfoSection{
		{Name: "Clients", Write: func(info *engine.Info) { info.Int("pubsub_clients", hub.Subscribers()) }},
		{Name: "Stats", Write: func(info *engine.Info) {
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
	control := f.control
	for wasReplica := control.State().Replica; ; {
		changed, state := control.StateChanged(), control.State()
		if state.Routes != nil {
			steppedDown := state.Replica && !wasReplica
			f.hub.Dismiss(func(channel string) bool { return steppedDown || f.hasLeft([]byte(channel)) })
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
	routes := f.control.State().Routes
	if routes == nil {
		return false
	}
	status := routes.Slots[slots.Of(channel)].Status
	return status == admission.Elsewhere || status == admission.Unassigned
}

func firstChannelSlot(args [][]byte) (slots.Slot, bool) { return slots.Of(args[1]), true }
