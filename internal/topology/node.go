package topology

import (
	"cmp"
	"net"
	"strconv"
)

// NodeID names a node for life: 40 hexadecimal digits.
type NodeID string

// Incarnation counts the times that a node has lost or discarded its data.
type Incarnation uint64

// Node is one server of a cluster.
type Node struct {
	ID NodeID `json:"id"`
	// Incarnation is the latest that the node has reported.
	Incarnation Incarnation `json:"incarnation"`
	Shard       ShardID     `json:"shard"`
	Profile
	// Failed is set while the raft leader has not heard from the node for a
	// node timeout. It is a report, and never the ground for a failover.
	Failed bool `json:"failed,omitempty"`
	// Origin is the cluster of one that the node came from. It tells a repeated
	// request to join from a new one.
	Origin ClusterID `json:"origin"`
}

// Profile is what a node says about itself.
type Profile struct {
	IP      string `json:"ip"`
	Port    int    `json:"port"`
	BusPort int    `json:"busPort"`
	// TLSPort and PlainPort are set only on a node with TLS, whose Port is one of them.
	TLSPort   int    `json:"tlsPort,omitempty"`
	PlainPort int    `json:"plainPort,omitempty"`
	Hostname  string `json:"hostname,omitempty"`
	Zone      string `json:"zone,omitempty"`
	// These two are told only in a cluster with a Sentinel name.
	SentinelPort int      `json:"sentinelPort,omitempty"`
	Priority     Priority `json:"priority,omitempty"`
	// Level is the newest that the node speaks.
	Level Level `json:"dialect,omitempty"`
}

// Address returns the host and port at which clients and replicas reach the node.
func (p Profile) Address() string { return net.JoinHostPort(p.IP, strconv.Itoa(p.Port)) }

// PortFor returns the port for a client that does or does not use TLS, or the only one.
func (p Profile) PortFor(encrypted bool) int {
	if encrypted {
		return cmp.Or(p.TLSPort, p.Port)
	}
	return cmp.Or(p.PlainPort, p.Port)
}

// BusAddress returns the host and port of the node's cluster bus.
func (p Profile) BusAddress() string { return net.JoinHostPort(p.IP, strconv.Itoa(p.BusPort)) }

// Member returns the node in its latest reported incarnation.
func (n *Node) Member() Member { return Member{n.ID, n.Incarnation} }

// Priority is a replica's place in the line for promotion, where 1 is first.
type Priority int

// Abstains is the priority of a replica that waits for CLUSTER FAILOVER.
const Abstains Priority = 0

// Compare orders priorities from the less to the more preferred.
func (p Priority) Compare(q Priority) int {
	if p == Abstains || q == Abstains {
		return cmp.Compare(p, q)
	}
	return cmp.Compare(q, p)
}

// ComparePriority orders two of the nodes from the less to the more preferred as master.
func (t *Topology) ComparePriority(a, b NodeID) int {
	return t.Node(a).Priority.Compare(t.Node(b).Priority)
}

// Announce records a node's address, zone and level.
type Announce struct {
	Node    NodeID  `json:"node"`
	Profile Profile `json:"profile"`
}

func (c Announce) apply(t *Topology) error {
	node := t.Node(c.Node)
	if node == nil {
		return UnknownNode(c.Node)
	}
	if c.Profile.Level < t.Level {
		return errOldNode
	}
	node.Profile = c.Profile
	return nil
}

// MarkFailed sets or clears a node's Failed flag.
type MarkFailed struct {
	Node   NodeID `json:"node"`
	Failed bool   `json:"failed"`
}

func (c MarkFailed) apply(t *Topology) error {
	if node := t.Node(c.Node); node != nil {
		node.Failed = c.Failed
	}
	return nil
}
