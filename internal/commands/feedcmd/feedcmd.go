// Package feedcmd holds FEED, by which a reader of the change feed finds the shards and
// opens its links. It imports cluster, engine and replication.
package feedcmd

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"shoal/cluster"
	"shoal/internal/engine"
	"shoal/internal/engine/clients"
	"shoal/internal/replication"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/internal/wire/feedwire"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// maxAhead keeps a mistaken number from putting the log's time ahead for good.
const maxAhead = 10 * 365 * 24 * time.Hour

type family struct {
	server *replication.FeedServer
	// cluster is nil on a standalone node.
	cluster *cluster.Cluster
}

// Commands returns the family's commands.
func Commands(server *replication.FeedServer, member *cluster.Cluster) []*engine.Spec {
	const admin = engine.Admin | engine.NoScript | engine.NoMulti
	f := family{server, member}
	return []*engine.Spec{{
		Name: "FEED", Arity: -2, Group: engine.Server, Summary: "Serves the tools that read the change feed.", Difference: "Only Shoal has it.",
		Subcommands: []*engine.Spec{
			{Name: "STATE", Arity: 4, Flags: admin | engine.Loading | engine.Stale | engine.AllowBusy, Run: f.state, Summary: "Takes the other shards' time, and returns the log's, with the shards if they have changed."},
			{Name: "FOLLOW", Arity: 3, Flags: admin, Run: f.follow, Summary: "Turns the connection into a stream of the writes that are safe."},
			{Name: "COPY", Arity: 3, Flags: admin, Run: f.copy, Summary: "Turns the connection into a snapshot of some slots."},
		},
	}}
}

func (f family) state(c *engine.Call) error {
	known, err := c.Int(2)
	if err != nil {
		return err
	}
	// Shards that have nothing to do with each other learn of a clock that is ahead only so.
	latest, err := c.Int(3)
	if err != nil || latest < 0 || latest > time.Now().Add(maxAhead).UnixMicro() {
		return engine.Error("ERR The time must be in Unix microseconds, and at most 10 years ahead")
	}
	if clock := &f.server.Keys.Clock; clock.Running() && logmark.Time(latest) > clock.Now() {
		clock.Observe(logmark.Time(latest))
	}
	state := feedwire.State{Protocol: feedwire.Protocol, Cluster: feedwire.Lone, Leads: f.server.Leads(), Time: f.server.Keys.Clock.Now()}
	if f.cluster == nil {
		state.Shards = []feedwire.Shard{f.loneShard()}
	} else {
		t := f.cluster.Topology()
		if state.Cluster, state.Version = feedwire.Short(t.Cluster), t.Version; t.Version > uint64(known) {
			state.Shards = f.shardsOf(t, c.Client.TLS)
		}
	}
	text, err := json.Marshal(state)
	if err == nil {
		c.Reply.Bulk(text)
	}
	return err
}

func (f family) loneShard() feedwire.Shard {
	status := f.server.Replicator.Status()
	shard := feedwire.Shard{ID: feedwire.Lone, Nodes: []string{""}, Slots: topology.AllSlots()}
	if master := status.Master; master != nil {
		shard.Nodes = slices.Insert(shard.Nodes, 0, net.JoinHostPort(master.Host, strconv.Itoa(master.Port)))
	}
	for _, replica := range status.Replicas {
		if replica.Port != 0 {
			shard.Nodes = append(shard.Nodes, net.JoinHostPort(replica.IP, strconv.Itoa(replica.Port)))
		}
	}
	return shard
}

// shardsOf leaves out one that has no keys and has failed, so that no reader waits for it.
func (f family) shardsOf(t *topology.Topology, encrypted bool) (all []feedwire.Shard) {
	for i := range t.Shards {
		s := &t.Shards[i]
		shard, master := feedwire.Shard{ID: feedwire.Short(s.ID), Slots: s.Slots}, t.Node(s.Master)
		for _, mark := range s.Marks {
			shard.Moving = shard.Moving.Union(topology.SlotSet{slots.Range{First: mark.Slot, Last: mark.Slot}})
		}
		for _, node := range append([]*topology.Node{master}, t.Replicas(s)...) {
			shard.Nodes = append(shard.Nodes, net.JoinHostPort(f.cluster.Endpoint(node), strconv.Itoa(node.PortFor(encrypted))))
		}
		if !master.Failed || len(shard.Slots)+len(shard.Moving) > 0 {
			all = append(all, shard)
		}
	}
	return all
}

func (f family) follow(c *engine.Call) error {
	return takeOver(f, c, func(conn net.Conn, request feedwire.Follow) error {
		hadLoss := f.cluster != nil && slices.ContainsFunc(f.cluster.Topology().Losses, func(loss topology.Loss) bool {
			return feedwire.Short(loss.Shard) == request.Shard
		})
		return f.server.Follow(conn, request, hadLoss)
	})
}

func (f family) copy(c *engine.Call) error { return takeOver(f, c, f.server.Copy) }

func takeOver[Request feedwire.Follow | feedwire.Copy](f family, c *engine.Call, serve func(net.Conn, Request) error) error {
	var request Request
	if json.Unmarshal(c.Args[2], &request) != nil {
		return engine.ErrSyntax
	}
	c.Client.Label(func(l *clients.Labels) { l.Replica = true })
	c.TakeOver(func(conn net.Conn, _ []byte) {
		var err error
		if f.cluster != nil && !f.cluster.Uses(topology.LevelFeed) {
			err = f.cluster.Use(context.Background(), topology.LevelFeed) // It has a limit of its own.
		}
		code := "TRYAGAIN "
		if _, refused := errors.AsType[topology.Refusal](err); refused {
			code = feedwire.Unsupported + " "
		} else if err == nil {
			err = serve(conn, request)
		}
		if err != nil {
			var reply resp.Writer
			reply.Error(code + err.Error())
			_, _ = conn.Write(reply.Buf) // the connection ends either way
		}
	})
	return nil
}
