package config

import (
	"cmp"
	"math"
	"strings"
	"time"
)

// Cluster holds the settings of a node in a cluster.
type Cluster struct {
	ClusterEnabled               bool
	ClusterConfigFile            string
	ClusterPort                  int
	ClusterSecret                string
	ClusterSecretPrevious        string
	ClusterSecretOptional        bool
	ClusterNodeTimeout           time.Duration
	ClusterWriteAck              WriteAck
	ClusterRequireFullCoverage   bool
	ClusterAllowReadsWhenDown    bool
	ClusterReplicaNoFailover     bool
	ClusterAllowReplicaMigration bool
	ClusterMigrationBarrier      int
	ClusterMigrationRateLimit    int64
	AvailabilityZone             string
	ClusterAnnounceIP            string
	ClusterAnnouncePort          int
	ClusterAnnounceBusPort       int
	ClusterAnnounceHostname      string
	ClusterPreferredEndpointType EndpointType
}

// WriteAck says what a master waits for before it acknowledges a write.
type WriteAck string

// The ways to acknowledge a write.
const (
	AckSync  WriteAck = "sync"
	AckAsync WriteAck = "async"
)

// EndpointType says how redirects and CLUSTER SLOTS name a node.
type EndpointType string

// The ways to name a node.
const (
	EndpointIP       EndpointType = "ip"
	EndpointHostname EndpointType = "hostname"
	EndpointUnknown  EndpointType = "unknown-endpoint"
	// EndpointHostnameOrIP cannot be set. It follows from a name in cluster-announce-ip.
	EndpointHostnameOrIP EndpointType = "hostname-or-ip"
)

// AnnouncedName returns cluster-announce-ip if that is a host name, which Redis
// passes on to clients as it is, and otherwise "". No name ends in a number.
func (c *Cluster) AnnouncedName() string {
	text := c.ClusterAnnounceIP
	if strings.Contains(text, ":") || strings.Trim(text[strings.LastIndexByte(strings.TrimSuffix(text, "."), '.')+1:], "0123456789.") == "" {
		return ""
	}
	return text
}

// Hostname returns the name that the node announces, or "".
func (c *Cluster) Hostname() string { return cmp.Or(c.ClusterAnnounceHostname, c.AnnouncedName()) }

// PreferredEndpoint returns how this node names nodes to its clients.
func (c *Cluster) PreferredEndpoint() EndpointType {
	if c.ClusterPreferredEndpointType == EndpointIP && c.AnnouncedName() != "" {
		return EndpointHostnameOrIP
	}
	return c.ClusterPreferredEndpointType
}

func clusterSettings() []setting {
	return []setting{
		{
			name: "cluster-enabled", effect: works, change: atStart, initial: "no",
			value: boolean(func(s *Settings) *bool { return &s.ClusterEnabled }),
			doc:   "Runs the server as a node of a cluster.",
		},
		{
			name: "cluster-config-file", effect: works, change: atStart, initial: "nodes.conf",
			value: text(func(s *Settings) *string { return &s.ClusterConfigFile }, "path"),
			doc:   "The file in which the node keeps its identity and the topology.",
		},
		{
			name: "cluster-port", effect: works, change: atStart, initial: "0",
			value: integer(func(s *Settings) *int { return &s.ClusterPort }, 0, 65535),
			doc:   "The bus port, TCP and UDP. 0 means `port` + 10000.",
		},
		{
			name: "cluster-secret", effect: works, initial: "",
			value: secretText(func(s *Settings) *string { return &s.ClusterSecret }),
			doc:   "What a node must know to use the bus, which is then [encrypted](security.md#the-bus).",
		},
		{
			name: "cluster-secret-previous", effect: works, initial: "",
			value: secretText(func(s *Settings) *string { return &s.ClusterSecretPrevious }),
			doc:   "A second secret that serves as well, while the secret is being [changed](security.md#change-the-secret).",
		},
		{
			name: "cluster-secret-optional", effect: works, initial: "no",
			value: boolean(func(s *Settings) *bool { return &s.ClusterSecretOptional }),
			doc:   "Also talks to nodes without a secret, while a running cluster gets its first.",
		},
		{
			name: "cluster-node-timeout", effect: works, initial: "2000",
			value: milliseconds(func(s *Settings) *time.Duration { return &s.ClusterNodeTimeout }, 1, math.MaxInt32),
			doc:   "How long a master may be silent before a replica takes over. After a change, the bus keeps the old value until the node restarts: for dropping silent links, for handshakes, and for its probes of other nodes.",
		},
		{
			name: "cluster-write-ack", effect: works, initial: "sync",
			value: oneOf(func(s *Settings) *WriteAck { return &s.ClusterWriteAck }, AckSync, AckAsync),
			doc:   "`sync` replies once the in-sync replicas have a write. `async` does not wait, and a failover can lose writes.",
		},
		{
			name: "cluster-require-full-coverage", effect: works, initial: "no",
			value: boolean(func(s *Settings) *bool { return &s.ClusterRequireFullCoverage }),
			doc:   "Refuses all keys while any slot is not served.",
		},
		{
			name: "cluster-allow-reads-when-down", effect: works, initial: "no",
			value: boolean(func(s *Settings) *bool { return &s.ClusterAllowReadsWhenDown }),
			doc:   "Serves reads while the cluster is down.",
		},
		{
			name: "cluster-replica-no-failover", aliases: []string{"cluster-slave-no-failover"}, effect: works, initial: "no",
			value: boolean(func(s *Settings) *bool { return &s.ClusterReplicaNoFailover }),
			doc:   "Keeps this replica from taking over by itself.",
		},
		{
			name: "cluster-allow-replica-migration", effect: works, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.ClusterAllowReplicaMigration }),
			doc:   "Lets a spare replica move to a master that has none.",
		},
		{
			name: "cluster-migration-barrier", effect: works, initial: "1",
			value: integer(func(s *Settings) *int { return &s.ClusterMigrationBarrier }, 0, math.MaxInt32),
			doc:   "How many replicas a master keeps when it gives up a spare one.",
		},
		{
			name: "cluster-migration-rate-limit", effect: works, initial: "0",
			value: memory(func(s *Settings) *int64 { return &s.ClusterMigrationRateLimit }, 0, math.MaxInt64),
			doc:   "The bytes a second that a master sends of the slots that it is moving whole, until it pauses them. 0 means no limit.",
		},
		{
			name: "availability-zone", effect: works, initial: "",
			value: text(func(s *Settings) *string { return &s.AvailabilityZone }, "text"),
			doc:   "The node's zone. Voters are spread over zones, and clients find it in `INFO` and `HELLO`.",
		},
		{
			name: "cluster-announce-ip", effect: works, initial: "",
			value: text(func(s *Settings) *string { return &s.ClusterAnnounceIP }, "address"),
			doc:   "The address that others are told, behind NAT. A host name is [for clients only](cluster-bus.md#addresses).",
		},
		{
			name: "cluster-announce-port", effect: works, initial: "0",
			value: integer(func(s *Settings) *int { return &s.ClusterAnnouncePort }, 0, 65535),
			doc:   "The client port that others are told. 0 means the real one.",
		},
		{
			name: "cluster-announce-bus-port", effect: works, initial: "0",
			value: integer(func(s *Settings) *int { return &s.ClusterAnnounceBusPort }, 0, 65535),
			doc:   "The bus port that others are told. 0 means the real one.",
		},
		{
			name: "cluster-announce-hostname", effect: works, initial: "",
			value: text(func(s *Settings) *string { return &s.ClusterAnnounceHostname }, "host name"),
			doc:   "The host name that clients are told.",
		},
		{
			name: "cluster-preferred-endpoint-type", effect: works, initial: "ip",
			value: oneOf(func(s *Settings) *EndpointType { return &s.ClusterPreferredEndpointType }, EndpointIP, EndpointHostname, EndpointUnknown),
			doc:   "How redirects name a node.",
		},
	}
}
