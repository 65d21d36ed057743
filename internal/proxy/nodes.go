package proxy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"shoal/internal/commands/connectioncmd"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/proxy/routes"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// nodePatience bounds how long a request for one particular node is held. No failover can help it.
const nodePatience = 3 * time.Second

// nodeVerbs are the commands about the server itself. Any node changes users and settings for
// all. Other changes go to every node, and a report is the sum of the nodes' reports.
func nodeVerbs() map[string]verb {
	changing := func(merge merger) verb {
		return verb{alone: true, run: func(c *client, call call) error { c.change(call.raw, c.loop.nodes(), merge); return nil }}
	}
	// These can take any time, and concern the data, which the masters have.
	onMasters := func(t traits, merge merger) verb {
		return verb{alone: true, run: func(c *client, call call) error {
			c.broadcast(call.raw, t, c.merging(merge, nil))
			return nil
		}}
	}
	nodes, masters := (*loop).nodes, func(l *loop) []string { return l.masters }
	verbs := map[string]verb{
		"info": {run: (*client).info, alone: true}, "monitor": {run: (*client).startMonitor, alone: true},
		"wait": {run: (*client).wait, alone: true}, "waitaof": {run: (*client).wait, alone: true},

		"config|rewrite":   changing(first),
		"config|resetstat": {run: (*client).resetStats, alone: true},

		"acl|save": changing(first),
		"acl|log":  {run: (*client).refusals, alone: true},

		"slowlog|get": reporting(nodes, latestCommands), "slowlog|len": reporting(nodes, summing(sum)), "slowlog|reset": changing(first),
		"commandlog|get": reporting(nodes, latestCommands), "commandlog|len": reporting(nodes, summing(sum)), "commandlog|reset": changing(first),

		"latency|latest": reporting(nodes, latestSpikes), "latency|history": reporting(nodes, spikeHistory), "latency|histogram": reporting(masters, histograms),
		"latency|graph": reporting(nodes, eachText), "latency|doctor": reporting(nodes, eachText), "latency|reset": changing(greatest),

		"memory|stats": reporting(masters, memoryStats), "memory|doctor": reporting(masters, eachText), "memory|malloc-stats": reporting(masters, eachText),
		"memory|purge": onMasters(patient, first),

		"topkeys|hot": reporting(masters, hotKeys), "topkeys|memory": reporting(masters, bigKeys("bytes")), "topkeys|length": reporting(masters, bigKeys("length")),
		"topkeys|scan": onMasters(patient, first),

		"save": onMasters(writes|patient, first), "bgsave": onMasters(writes|patient, first), "bgrewriteaof": onMasters(writes, first),
		"lastsave": onMasters(0, least),
	}
	for _, name := range strings.Fields("config|set acl|setuser acl|deluser acl|load") {
		verbs[name] = verb{run: (*client).configure, alone: true}
	}
	for _, name := range strings.Fields("acl|cat acl|genpass acl|users acl|list acl|getuser acl|dryrun module|list lolwut script|debug pfselftest") {
		verbs[name] = verb{run: (*client).forward}
	}
	return verbs
}

// nodes returns the addresses of all.
func (l *loop) nodes() []string { return slices.Sorted(maps.Keys(l.routes.Nodes)) }

// liveNodes leaves out those that are known to be down.
func (l *loop) liveNodes(addresses []string) []string {
	return slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return l.routes.Nodes[address].Failed || l.outages[address] != nil })
}

// toNode returns a request for one node, whatever its role. Those that differ in their index do not wait for each other.
func (c *client) toNode(data []byte, address string, index int) *request {
	r := c.request(data, slots.Slot(index), keyless)
	r.node, r.lane = address, nodeLane
	return r
}

// patience is how long a request may be held.
func (r *request) patience() time.Duration {
	timeout := r.client.loop.proxy.options.Timeout
	if r.node != "" {
		return min(timeout, nodePatience)
	}
	return timeout
}

// askNodes calls then with the reply of each, or with none if there is no address.
func (c *client) askNodes(data []byte, addresses []string, then func([]resp.Frame)) {
	if len(addresses) == 0 {
		then(nil)
		return
	}
	parts := make([]*request, len(addresses))
	for i, address := range addresses {
		parts[i] = c.toNode(data, address, i)
	}
	c.gather(func(j *join) { then(j.replies) }, parts...)
}

// change has each of the nodes run a command that may be repeated. It succeeds only if all do.
func (c *client) change(data []byte, addresses []string, merge merger) {
	c.askNodes(data, addresses, func(replies []resp.Frame) { c.emitChange(addresses, replies, merge) })
}

func (c *client) emitChange(addresses []string, replies []resp.Frame, merge merger) {
	var missing []string
	var failure resp.Frame
	for i, reply := range replies {
		if reply.Failed() {
			missing, failure = append(missing, addresses[i]), reply
		}
	}
	w := c.compose()
	switch {
	case len(replies) == 0:
		w.Error(string(errNoSlots))
	case failure == nil:
		merge(w, replies, nil)
	case len(missing) == len(replies):
		w.Buf = append(w.Buf, failure...)
	default:
		w.Error(fmt.Sprintf("ERR the command took effect on %d of %d nodes; send it again once these can take it: %s (%s)",
			len(replies)-len(missing), len(replies), strings.Join(missing, ", "), failure.Text()))
	}
	c.emit(w.Buf)
}

// configure has one master change the users or settings of the cluster. It waits for the
// other nodes, so it takes a link of its own.
func (c *client) configure(call call) error {
	if !c.loop.routes.Spans {
		return fmt.Errorf("'%s' works through the proxy once every node is upgraded; until then, send it to each node", call.spec.FullName())
	}
	// A client that rotates its own password stays logged in, so its next links need the new one.
	next := c.identity.login
	for i := 2; i+1 < len(call.args) && call.spec.Name == "SET"; i += 2 {
		if config.Name(string(call.args[i])) == config.RequirePass && (!next.named || next.user == acl.DefaultName) {
			next.named, next.user, next.password = true, acl.DefaultName, string(call.args[i+1])
		}
	}
	c.ask(c.request(call.raw, c.anySlot(), keyless|anyMaster|patient), func(reply resp.Frame) {
		if !reply.Failed() {
			c.switchTo(next)
		}
		c.emit(reply)
	})
	return nil
}

func (c *client) resetStats(call call) error {
	p, addresses := c.loop.proxy, c.loop.nodes()
	c.askNodes(call.raw, addresses, func(replies []resp.Frame) {
		c.await(func() {
			if slices.ContainsFunc(replies, func(r resp.Frame) bool { return !r.Failed() }) {
				p.accepted.Store(0)
				p.rejected.Store(0)
				p.visit(func(l *loop) { l.stats = newStats(p.table) })
			}
		}, func() { c.emitChange(addresses, replies, first) })
	})
	return nil
}

func (c *client) refusals(call call) error {
	if len(call.args) == 3 && engine.Is(call.args[2], "RESET") {
		c.change(call.raw, c.loop.nodes(), first)
		return nil
	}
	return reporting((*loop).nodes, latestRefusals).run(c, call)
}

// reports are the replies of the nodes that gave one.
type reports struct {
	args    []string
	from    []string
	replies []resp.Frame
	// failure is the first error of another, if any.
	failure resp.Frame
}

// report asks those of the nodes that are up.
func (c *client) report(call call, addresses []string, then func(reports)) {
	var all reports
	for _, arg := range call.args {
		all.args = append(all.args, string(arg))
	}
	addresses = c.loop.liveNodes(addresses)
	c.askNodes(call.raw, addresses, func(replies []resp.Frame) {
		for i, reply := range replies {
			if !reply.Failed() {
				all.from, all.replies = append(all.from, addresses[i]), append(all.replies, reply)
			} else if all.failure == nil {
				all.failure = reply
			}
		}
		then(all)
	})
}

// reporting returns a command that fails only if no node answers it, since it is needed most while one is down.
func reporting(whom func(*loop) []string, write func(*resp.Writer, reports)) verb {
	return verb{alone: true, run: func(c *client, call call) error {
		c.report(call, whom(c.loop), func(all reports) {
			w := c.compose()
			switch {
			case len(all.replies) > 0:
				write(w, all)
			case all.failure != nil:
				w.Buf = append(w.Buf, all.failure...)
			default:
				w.Error("CLUSTERDOWN No node of the cluster answers")
			}
			c.emit(w.Buf)
		})
		return nil
	}}
}

// askVersion returns a request for the version of the topology that a slot's master has. A node's
// proxy has no user to send CLUSTER INFO as, and a client's may not be allowed that.
func (c *client) askVersion(slot slots.Slot) *request {
	l := c.loop
	if l.own != nil || !l.routes.Spans {
		r := c.request(clusterInfo, slot, keyless)
		r.as = l.own
		return r
	}
	protocol := "2"
	if c.identity.resp3 {
		protocol = "3"
	}
	r := c.request(resp.AppendCommand(nil, "HELLO", protocol, string(localMode)), slot, keyless)
	r.lane = nodeLane
	return r
}

// versionIn reads the reply to that.
func versionIn(reply resp.Frame) int64 {
	if reply.Is('$') || reply.Is('=') {
		return routes.Version(string(reply.Text()))
	}
	return fieldOf(reply, connectioncmd.VersionField).Int()
}
