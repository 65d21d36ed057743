package clustercmd

import (
	"cmp"
	"slices"

	"shoal/internal/topology"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// slots writes the reply of CLUSTER SLOTS.
func (r report) slots(w *resp.Writer) {
	type run struct {
		slots.Range
		nodes []*topology.Node
	}
	var runs []run
	for i := range r.Topology.Shards {
		shard := &r.Topology.Shards[i]
		nodes := slices.DeleteFunc(r.shardNodes(shard), func(n *topology.Node) bool { return n.Failed && n.ID != shard.Master })
		for _, span := range shard.Slots {
			runs = append(runs, run{span, nodes})
		}
	}
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.First, b.First) })
	w.Array(len(runs))
	for _, run := range runs {
		w.Array(2 + len(run.nodes))
		w.Int(int64(run.First))
		w.Int(int64(run.Last))
		for _, node := range run.nodes {
			r.slotsNode(w, node)
		}
	}
}

func (r report) slotsNode(w *resp.Writer, node *topology.Node) {
	w.Array(4)
	endpoint := r.cluster.Endpoint(node)
	if endpoint == "" {
		w.Null()
	} else {
		w.BulkString(endpoint)
	}
	w.Count(node.PortFor(r.encrypted))
	w.BulkString(string(node.ID))
	extras := beginFields(w)
	if endpoint != node.IP {
		extras.text("ip", node.IP)
	}
	if endpoint != node.Hostname {
		extras.optional("hostname", node.Hostname)
	}
	extras.optional("availability-zone", node.Zone)
	extras.end()
}

// shards writes the reply of CLUSTER SHARDS.
func (r report) shards(w *resp.Writer) {
	w.Array(len(r.Topology.Shards))
	for i := range r.Topology.Shards {
		shard := &r.Topology.Shards[i]
		w.Map(2)
		w.Field("slots").Array(2 * len(shard.Slots))
		for _, span := range shard.Slots {
			w.Int(int64(span.First))
			w.Int(int64(span.Last))
		}
		w.BulkString("nodes")
		nodes := r.shardNodes(shard)
		w.Array(len(nodes))
		for _, node := range nodes {
			r.shardsNode(w, shard, node)
		}
	}
}

func (r report) shardsNode(w *resp.Writer, shard *topology.Shard, node *topology.Node) {
	role, health := "master", "online"
	if node.ID != shard.Master {
		role = "replica"
		if !shard.Async && !shard.IsInSync(node.Member()) {
			health = "loading"
		}
	}
	if node.Failed {
		health = "fail"
	}
	f := beginFields(w)
	f.text("id", string(node.ID))
	if node.TLSPort == 0 || node.PlainPort != 0 {
		f.number("port", int64(node.PortFor(false)))
	}
	if node.TLSPort != 0 {
		f.number("tls-port", int64(node.TLSPort))
	}
	f.text("ip", node.IP)
	f.text("endpoint", r.cluster.Endpoint(node))
	f.optional("hostname", node.Hostname)
	f.text("role", role)
	f.number("replication-offset", r.cluster.Offset(node.ID))
	f.text("health", health)
	f.optional("availability-zone", node.Zone)
	f.end()
}

// shardNodes returns a shard's master, then its replicas.
func (r report) shardNodes(shard *topology.Shard) []*topology.Node {
	return append([]*topology.Node{r.Topology.Node(shard.Master)}, r.Topology.Replicas(shard)...)
}

// fields writes a map whose size is not known beforehand.
type fields struct {
	w     *resp.Writer
	start resp.Mark
	count int
}

func beginFields(w *resp.Writer) *fields { return &fields{w: w, start: w.Mark()} }

// field writes a name, and returns where its value goes.
func (f *fields) field(name string) *resp.Writer {
	f.count++
	return f.w.Field(name)
}

func (f *fields) text(name, value string) { f.field(name).BulkString(value) }

func (f *fields) optional(name, value string) {
	if value != "" {
		f.text(name, value)
	}
}

func (f *fields) number(name string, value int64) { f.field(name).Int(value) }

func (f *fields) end() { f.w.MapAt(f.start, f.count) }
