package sentinelcmd

import (
	"context"
	"net"
	"strings"

	"shoal/cluster"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/pubsub"
)

// Announce publishes Sentinel's events to the clients of one port, until ctx ends.
// The port's kind decides which of the nodes' ports they name.
func (f *Family) Announce(ctx context.Context, hub *pubsub.Hub, encrypted bool) {
	changes := f.Cluster.Changes()
	old, _ := f.group(encrypted)
	for {
		select {
		case <-ctx.Done():
			return
		case <-changes:
		}
		next, found := f.group(encrypted)
		if !found {
			continue
		}
		if old.shard != nil {
			next.tellChanges(old, func(event string, words ...string) {
				hub.Send(&pubsub.Message{Kind: pubsub.Channel, Channel: []byte(event), Payload: []byte(strings.Join(words, " "))})
			})
		}
		old = next
	}
}

func (g group) tellChanges(old group, tell func(event string, words ...string)) {
	oldHost, oldPort := old.address(old.master())
	host, port := g.address(g.master())
	if host != oldHost || port != oldPort {
		tell("+switch-master", g.Sentinel, oldHost, oldPort, host, port)
	}
	for _, r := range g.Replicas(g.shard) {
		about := func(event string) {
			rHost, rPort := g.address(r)
			tell(event, "slave", net.JoinHostPort(rHost, rPort), rHost, rPort, "@", g.Sentinel, host, port)
		}
		switch was := old.Node(r.ID); {
		case was == nil || was.Shard != old.shard.ID || was == old.master():
			about("+slave")
		case old.readable(was) && !g.readable(r):
			about("+sdown")
		case !old.readable(was) && g.readable(r):
			about("-sdown")
		}
	}
}

// DropClients closes the node's clients whenever it stops being the master of a
// shard with a Sentinel name, or leaves that shard, so that they ask again. It
// returns when ctx ends.
func DropClients(ctx context.Context, member *cluster.Cluster, registry *clients.Registry) {
	changes := member.Changes()
	for was := placeOf(member.View()); ; {
		select {
		case <-ctx.Done():
			return
		case <-changes:
		}
		now := placeOf(member.View())
		if now < was {
			for _, client := range registry.All() {
				if !isSpared(client.Status()) {
					client.Kill()
				}
			}
		}
		was = now
	}
}

// isSpared is true of replication's links, and of the operator who may have caused the change.
func isSpared(s clients.Status) bool {
	return s.Replica || s.Master || strings.HasPrefix(s.LastCommand, "cluster|")
}

type place int

const (
	outside place = iota
	following
	leading
)

func placeOf(v *cluster.View) place {
	switch shard := v.Topology.SentinelShard(); {
	case shard != v.Topology.ShardOf(v.Self):
		return outside
	case shard.Master == v.Self:
		return leading
	}
	return following
}
