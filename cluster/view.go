package cluster

import (
	"strconv"
	"sync"

	"shoal/gossip"
	"shoal/internal/base/broadcast"
	"shoal/internal/config"
	"shoal/internal/topology"
)

// View is what a node knows of its cluster at one moment. It is immutable.
type View struct {
	Self topology.NodeID
	// Topology is committed, and always names Self. What concerns this node is on its disk, unless that is bad.
	Topology *topology.Topology
	// Leader is the leader of the voters, or empty if none is heard.
	Leader topology.NodeID
	// Split is set while some nodes follow voters that have diverged from this
	// node's.
	Split bool
	// Counters count what has happened to this node since it started.
	Counters counters

	// leftover says that the node's keys are a copy from a cluster that it lost.
	leftover bool
	former   *topology.Topology
}

// ForClients returns the view from which clients learn where the slots are. On a
// forgotten node that is its former cluster, which its clients would otherwise lose.
func (v *View) ForClients() *View {
	if v.former == nil {
		return v
	}
	return &View{Self: v.Self, Topology: v.former}
}

// View returns what the node knows now.
func (c *Cluster) View() *View { return c.view.Load() }

// Topology returns that of the View.
func (c *Cluster) Topology() *topology.Topology { return c.View().Topology }

// Self returns the node's id, with a topology that names it.
func (c *Cluster) Self() (topology.NodeID, *topology.Topology) {
	v := c.View()
	return v.Self, v.Topology
}

// Offset returns a node's replication offset, as of the last CatchUp.
func (c *Cluster) Offset(id topology.NodeID) int64 {
	if id == c.View().Self {
		return c.failover.offset()
	}
	c.agreement.mu.Lock()
	defer c.agreement.mu.Unlock()
	return c.agreement.offsets[id]
}

// Suspects reports whether this node, for want of a leader to tell it, has only
// gossip's word that another is down.
func (c *Cluster) Suspects(id topology.NodeID) bool {
	return c.View().Leader == "" && !c.bus.Alive(string(id))
}

// WriteAck returns this node's setting, which its shard follows while it is the master.
func (c *Cluster) WriteAck() config.WriteAck { return c.settings.Current().ClusterWriteAck }

// Priority returns what this node's settings make its priority.
func (c *Cluster) Priority() topology.Priority { return priority(c.settings.Current(), c.Topology()) }

// Links lists the node's connections on the cluster bus.
func (c *Cluster) Links() []gossip.Link { return c.bus.Links() }

// Traffic counts what the node has sent and received on the cluster bus.
func (c *Cluster) Traffic() (sent, received *gossip.Traffic) { return c.bus.Traffic() }

// Down reports whether the node answers CLUSTERDOWN for every key.
func (c *Cluster) Down() bool {
	return c.control.State().Routes.Down || c.Topology().AssignedSlots() == 0
}

// Endpoint returns the host by which clients are to reach a node. It is empty
// if they are to use the host that they are connected to.
func (c *Cluster) Endpoint(node *topology.Node) string {
	return endpoint(node, c.settings.Current().PreferredEndpoint())
}

func endpoint(node *topology.Node, preferred config.EndpointType) string {
	switch {
	case preferred == config.EndpointUnknown:
		return ""
	case preferred == config.EndpointHostname && node.Hostname == "":
		return "?"
	case preferred != config.EndpointIP && node.Hostname != "":
		return node.Hostname
	}
	return node.IP
}

// redirection spells an address as MOVED does, with no brackets around IPv6.
func redirection(node *topology.Node, preferred config.EndpointType, encrypted bool) string {
	return endpoint(node, preferred) + ":" + strconv.Itoa(node.PortFor(encrypted))
}

// watchers are told of each new topology.
type watchers struct {
	mu      sync.Mutex
	signals []broadcast.Wakeup
}

// Changes returns a channel that receives after each new topology, for as long as
// the Cluster lives. Signals merge while nobody receives.
func (c *Cluster) Changes() <-chan struct{} {
	c.watchers.mu.Lock()
	defer c.watchers.mu.Unlock()
	signal := broadcast.NewWakeup()
	c.watchers.signals = append(c.watchers.signals, signal)
	return signal
}

func (w *watchers) notify() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, signal := range w.signals {
		signal.Send()
	}
}
