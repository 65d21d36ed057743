package clustercmd

import (
	"shoal/internal/commands/tablecmd"
	"shoal/internal/engine"
	"shoal/internal/topology"
	"shoal/slots"
)

func (f *family) queries() []*engine.Spec {
	const inspecting = engine.Admin | engine.Stale | engine.OffLoop
	return []*engine.Spec{{
		Name: "INFO", Arity: 2, Flags: reading, Tips: varying,
		Summary: "Returns the state of the cluster.",
		Run:     func(c *engine.Call) error { c.Reply.Text(f.report(c).info(c.DatabaseCount())); return nil },
	}, {
		Name: "NODES", Arity: 2, Flags: reading, Tips: varying,
		Summary: "Describes every node, one a line.",
		Run:     func(c *engine.Call) error { c.Reply.Text(f.report(c).nodes()); return nil },
	}, {
		Name: "SLOTS", Arity: 2, Flags: reading, Tips: varying,
		Summary: "Returns each range of slots with the nodes that serve it.",
		Run:     func(c *engine.Call) error { f.slotMap(c).slots(c.Reply); return nil },
	}, {
		Name: "SHARDS", Arity: 2, Flags: reading, Tips: varying,
		Summary: "Returns each shard with its slots and nodes.",
		Run:     func(c *engine.Call) error { f.slotMap(c).shards(c.Reply); return nil },
	}, {
		Name: "TOPOLOGY", Arity: 2, Flags: reading, Tips: varying, Run: f.topology,
		Summary:    "Returns all that this node knows of the cluster, as JSON.",
		Difference: "Only Shoal has it. It is for `shoal cluster`, and its fields may change between releases.",
	}, {
		Name: "REPLICAS", Arity: 3, Flags: inspecting, Tips: varying, Run: f.replicas,
		Summary: "Describes the replicas of a master.",
	}, {
		Name: "SLAVES", Arity: 3, Flags: inspecting, Tips: varying, Run: f.replicas,
		Summary: "Is an old name for CLUSTER REPLICAS.",
	}, {
		Name: "COUNT-FAILURE-REPORTS", Arity: 3, Flags: inspecting, Tips: varying, Run: f.countFailureReports,
		Summary:    "Returns the number of reports that a node has failed.",
		Difference: "Only the leader of the voters reports, so the reply is 0 or 1.",
	}, {
		Name: "MYID", Arity: 2, Flags: engine.Loading | engine.Stale,
		Summary: "Returns this node's id.",
		Run:     func(c *engine.Call) error { c.Reply.BulkString(string(f.cluster.View().Self)); return nil },
	}, {
		Name: "MYSHARDID", Arity: 2, Flags: engine.Loading | engine.Stale, Tips: varying,
		Summary: "Returns the id of this node's shard.",
		Run: func(c *engine.Call) error {
			v := f.cluster.View()
			c.Reply.BulkString(string(v.Topology.Node(v.Self).Shard))
			return nil
		},
	}, {
		Name: "LINKS", Arity: 2, Flags: engine.Stale, Tips: varying, Run: f.links,
		Summary: "Lists this node's connections on the cluster bus.",
	}, {
		Name: "KEYSLOT", Arity: 3, Flags: engine.Stale,
		Summary: "Returns the slot of a key.",
		Run:     func(c *engine.Call) error { c.Reply.Int(int64(slots.Of(c.Args[2]))); return nil },
	}, {
		Name: "COUNTKEYSINSLOT", Arity: 3, Flags: engine.Stale | engine.Roaming | engine.OffLoop, Run: countKeysInSlot,
		Summary: "Returns how many keys this node holds in a slot.",
	}, {
		Name: "GETKEYSINSLOT", Arity: 4, Flags: engine.Stale | engine.Roaming | engine.OffLoop, Tips: varying, Run: getKeysInSlot,
		Summary: "Returns some of the keys that this node holds in a slot.",
	}, {
		Name: "HELP", Arity: 2, Flags: engine.Loading | engine.Stale, Run: tablecmd.Help,
		Summary: "Lists the subcommands.",
	}}
}

// report catches up with the cluster, unless a transaction may be holding slots.
func (f *family) report(c *engine.Call) report {
	if !c.InTransaction() {
		f.cluster.CatchUp(c.Context())
	}
	return report{f.cluster.View(), f.cluster, c.Client.TLS}
}

func (f *family) slotMap(c *engine.Call) report {
	return report{f.report(c).ForClients(), f.cluster, c.Client.TLS}
}

func (f *family) replicas(c *engine.Call) error {
	r, id := f.report(c), nodeID(c.Args[2])
	shard := r.Topology.ShardOf(id)
	if shard == nil {
		return topology.UnknownNode(id)
	}
	if shard.Master != id {
		return engine.Error("ERR The specified node is not a master")
	}
	replicas := r.Topology.Replicas(shard)
	c.Reply.Array(len(replicas))
	for _, replica := range replicas {
		c.Reply.BulkString(r.nodeLine(replica))
	}
	return nil
}

func (f *family) countFailureReports(c *engine.Call) error {
	id := nodeID(c.Args[2])
	node := f.report(c).Topology.Node(id)
	if node == nil {
		return topology.UnknownNode(id)
	}
	c.Reply.Flag(node.Failed)
	return nil
}

func (f *family) links(c *engine.Call) error {
	links := f.cluster.Links()
	c.Reply.Array(len(links))
	for _, link := range links {
		direction, events := "from", "r"
		if link.Outgoing {
			direction = "to"
		}
		if link.Queued > 0 {
			events = "rw"
		}
		entry := beginFields(c.Reply)
		entry.text("direction", direction)
		entry.text("node", link.Peer)
		entry.number("create-time", link.Created.UnixMilli())
		entry.text("events", events)
		entry.number("send-buffer-allocated", int64(link.Queued))
		entry.number("send-buffer-used", int64(link.Queued))
		entry.end()
	}
	return nil
}

func countKeysInSlot(c *engine.Call) error {
	slot, err := c.Int(2)
	if err != nil {
		return err
	}
	if slot < 0 || slot >= slots.Count {
		return engine.Error("ERR Invalid slot")
	}
	_, total := c.Keys.KeysIn(slots.Slot(slot), 0)
	c.Reply.Count(total)
	return nil
}

func getKeysInSlot(c *engine.Call) error {
	slot, err := c.Int(2)
	if err != nil {
		return err
	}
	limit, err := c.Int(3)
	if err != nil {
		return err
	}
	if slot < 0 || slot >= slots.Count || limit < 0 {
		return engine.Error("ERR Invalid slot or number of keys")
	}
	keys, _ := c.Keys.KeysIn(slots.Slot(slot), int(limit))
	c.Reply.Array(len(keys))
	for _, key := range keys {
		c.Reply.Bulk(key)
	}
	return nil
}
