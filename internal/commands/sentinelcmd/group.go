package sentinelcmd

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"shoal/cluster"
	"shoal/internal/base/version"
	"shoal/internal/engine"
	"shoal/internal/topology"
	"shoal/internal/wire/resp"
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
}

func groupOf(member *cluster.Cluster, encrypted bool) (_ group, found bool) {
	v := member.View()
	shard := v.Topology.SentinelShard()
	return group{v.Topology, shard, v.Self, member, encrypted, member.InTouch()}, shard != nil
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

func (g group) writeMaster(c *engine.Call) error {
	master, flags := g.master(), "master"
	if master.Failed {
		flags = "s_down,o_down,master"
	} else if g.isDown(master) || !g.inTouch {
		flags = "s_down,master"
	}
	host, port := g.address(master)
	writeFields(c.Reply,
		"name", g.Sentinel, "ip", host, "port", port, "runid", string(master.ID), "flags", flags,
		"down-after-milliseconds", strconv.FormatInt(c.Settings.ClusterNodeTimeout.Milliseconds(), 10),
		"role-reported", "master", "config-epoch", strconv.FormatUint(g.shard.Epoch, 10),
		"num-slaves", strconv.Itoa(len(g.Replicas(g.shard))), "num-other-sentinels", strconv.Itoa(len(g.otherSentinels())),
		"quorum", strconv.Itoa(g.quorum()))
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
		flags, link := "slave", "ok"
		if !g.readable(r) {
			flags, link = "s_down,slave", "err"
		}
		host, port := g.address(r)
		writeFields(c.Reply,
			"name", net.JoinHostPort(host, port), "ip", host, "port", port, "runid", string(r.ID), "flags", flags,
			"role-reported", "slave", "master-link-status", link, "master-host", masterHost, "master-port", masterPort,
			"slave-priority", strconv.Itoa(int(r.Priority)), "slave-repl-offset", strconv.FormatInt(g.cluster.Offset(r.ID), 10))
	}
	return nil
}

func (g group) writeSentinels(c *engine.Call) error {
	others := g.otherSentinels()
	c.Reply.Array(len(others))
	for _, n := range others {
		flags := "sentinel"
		if g.isDown(n) {
			flags = "s_down,sentinel"
		}
		writeFields(c.Reply, "name", string(n.ID), "ip", g.host(n), "port", strconv.Itoa(n.SentinelPort), "runid", string(n.ID), "flags", flags)
	}
	return nil
}

// writeFields writes names and values, which Sentinel gives all as text.
func writeFields(w *resp.Writer, pairs ...string) {
	w.StringMap(pairs)
}

func (f family) info(c *engine.Call) error {
	wanted := func(section string) bool {
		return len(c.Args) == 1 || slices.ContainsFunc(c.Args[1:], func(name []byte) bool {
			return engine.Is(name, section) || engine.Is(name, "DEFAULT") || engine.Is(name, "ALL") || engine.Is(name, "EVERYTHING")
		})
	}
	var info engine.Info
	if wanted("SERVER") {
		info.WriteString("# Server\r\n")
		info.Text("redis_version", version.Redis)
		info.Text("shoal_version", version.Shoal)
		info.Text("redis_mode", "sentinel")
		info.Int("tcp_port", int64(c.Settings.SentinelPort))
		info.WriteString("\r\n")
	}
	if wanted("SENTINEL") {
		info.WriteString("# Sentinel\r\n")
		g, found := groupOf(f.cluster, c.Client.TLS)
		if info.Flag("sentinel_masters", found); found {
			status := "ok"
			if g.master().Failed {
				status = "odown"
			}
			info.Text("master0", fmt.Sprintf("name=%s,status=%s,address=%s,slaves=%d,sentinels=%d",
				g.Sentinel, status, net.JoinHostPort(g.address(g.master())), len(g.Replicas(g.shard)), len(g.otherSentinels())+1))
		}
	}
	c.Reply.Text(info.String())
	return nil
}
