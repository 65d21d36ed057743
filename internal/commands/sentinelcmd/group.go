package sentinelcmd

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"shoal/cluster"
	"shoal/internal/engine"
	"shoal/internal/topology"
)

// group is the shard with the Sentinel name, as one client is to see it.
type group struct {
	*topology.Topology
	shard   *topology.Shard
	self    topology.NodeID
	cluster *cluster.Cluster
	// encrypted chooses the ports for TLS.
	encrypted bool
	inTouch   bool
	facts     facts
}

func (f *Family) group(encrypted bool) (g group, found bool) {
	v := f.Cluster.View()
	g = group{Topology: v.Topology, shard: v.Topology.SentinelShard(), self: v.Self, cluster: f.Cluster, encrypted: encrypted, inTouch: f.Cluster.InTouch()}
	if g.shard != nil {
		g.facts = f.history.note(g)
	}
	return g, g.shard != nil
}

func (g group) master() *topology.Node { return g.Node(g.shard.Master) }
func (g group) quorum() int            { return len(g.Voters)/2 + 1 }

func (g group) isDown(n *topology.Node) bool {
	return n.Failed || n.ID != g.self && g.cluster.Suspects(n.ID)
}

func (g group) host(n *topology.Node) string {
	if host := g.cluster.Endpoint(n); host != "" && host != "?" {
		return host
	}
	return n.IP
}

func (g group) address(n *topology.Node) (host, port string) {
	return g.host(n), strconv.Itoa(n.PortFor(g.encrypted))
}

func (g group) otherSentinels() (others []*topology.Node) {
	for i := range g.Nodes {
		if n := &g.Nodes[i]; n.ID != g.self && n.SentinelPort != 0 {
			others = append(others, n)
		}
	}
	return others
}

// describe returns the names and values that every kind of entry starts with, and
// those of the shown conditions that hold. Sentinel gives all as text.
func (g group) describe(c *engine.Call, n *topology.Node, kind, name, port string, shown ...condition) []string {
	flags, ages := "", []string(nil)
	for _, down := range shown {
		if age, holds := g.facts.age(n, down); holds {
			flags, ages = flags+down.flag()+",", append(ages, string(down), age)
		}
	}
	return slices.Concat([]string{"name", name, "ip", g.host(n), "port", port, "runid", string(n.ID), "flags", flags + kind}, ages,
		[]string{"down-after-milliseconds", strconv.FormatInt(c.Settings.ClusterNodeTimeout.Milliseconds(), 10)})
}

func (g group) writeMaster(c *engine.Call) error {
	master := g.master()
	_, port := g.address(master)
	inRole, _ := g.facts.age(master, asMaster)
	c.Reply.StringMap(append(g.describe(c, master, "master", g.Sentinel, port, subjectivelyDown, objectivelyDown),
		"role-reported", "master", "role-reported-time", inRole, "config-epoch", strconv.FormatUint(g.shard.Epoch, 10),
		"num-slaves", strconv.Itoa(len(g.Replicas(g.shard))), "num-other-sentinels", strconv.Itoa(len(g.otherSentinels())),
		"quorum", strconv.Itoa(g.quorum())))
	return nil
}

// readable reports whether clients should read from a replica. One outside the
// in-sync set may be loading, or far behind.
func (g group) readable(replica *topology.Node) bool {
	return !g.isDown(replica) && (g.shard.Async || g.shard.IsInSync(replica.Member()))
}

func (g group) writeReplicas(c *engine.Call) error {
	replicas := g.Replicas(g.shard)
	masterHost, masterPort := g.address(g.master())
	c.Reply.Array(len(replicas))
	for _, r := range replicas {
		link := "ok"
		downFor, down := g.facts.age(r, subjectivelyDown)
		if down {
			link = "err"
		}
		host, port := g.address(r)
		inRole, _ := g.facts.age(r, asReplica)
		c.Reply.StringMap(append(g.describe(c, r, "slave", net.JoinHostPort(host, port), port, subjectivelyDown),
			"role-reported", "slave", "role-reported-time", inRole,
			"master-link-down-time", downFor, "master-link-status", link, "master-host", masterHost, "master-port", masterPort,
			"slave-priority", strconv.Itoa(int(r.Priority)), "slave-repl-offset", strconv.FormatInt(g.cluster.Offset(r.ID), 10),
			"replica-announced", "1"))
	}
	return nil
}

func (g group) writeSentinels(c *engine.Call) error {
	others := g.otherSentinels()
	c.Reply.Array(len(others))
	for _, n := range others {
		var shown []condition
		if g.isDown(n) { // a replica that is only out of sync still answers as a sentinel
			shown = []condition{subjectivelyDown}
		}
		c.Reply.StringMap(g.describe(c, n, "sentinel", string(n.ID), strconv.Itoa(n.SentinelPort), shown...))
	}
	return nil
}

func (f *Family) info(c *engine.Call) error {
	return f.Info(c, engine.InfoSection{Name: "Sentinel", Write: func(info *engine.Info) {
		g, found := f.group(c.Client.TLS)
		if info.Flag("sentinel_masters", found); found {
			status := "ok"
			if g.master().Failed {
				status = "odown"
			}
			info.Text("master0", fmt.Sprintf("name=%s,status=%s,address=%s,slaves=%d,sentinels=%d",
				g.Sentinel, status, net.JoinHostPort(g.address(g.master())), len(g.Replicas(g.shard)), len(g.otherSentinels())+1))
		}
	}})
}
