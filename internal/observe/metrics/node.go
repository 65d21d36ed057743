package metrics

import (
	"cmp"

	"shoal/cluster"
	"shoal/internal/base/memory"
	"shoal/internal/config"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/pubsub"
	"shoal/internal/observe/bigkeys"
	"shoal/internal/observe/followers"
	"shoal/internal/persistence"
	"shoal/internal/replication"
	"shoal/internal/server"
	"shoal/internal/wire/certs"
)

// Node holds the parts of a server that a scrape reads.
type Node struct {
	Engine      *engine.Engine
	BigKeys     *bigkeys.Finder
	Server      *server.Server
	Certs       *certs.Store
	Persistence *persistence.Files
	Replication *replication.Replicator
	// Cluster is nil on a standalone node.
	Cluster   *cluster.Cluster
	Followers *followers.Table
}

// Collect reports on the node. It locks no slot and asks no other node, so a long
// script or a dead peer does not hold it up.
func (n Node) Collect(s Scrape) {
	s.Flag("master", "Whether the node is a master.", !n.Engine.Control.State().Replica)
	s.commands(n.Engine.Activity)
	s.keys(n.Engine)
	s.extremes(n.Engine.Activity, n.BigKeys)
	s.memory(n.Engine)
	s.tier(n.Engine.Keyspace.Tier())
	s.clients(n.Engine)
	s.Certificate(n.Certs)
	s.persistence(n.Persistence)
	s.replication(n.Replication)
	n.gate(s)
	if n.Cluster != nil {
		s.cluster(n.Cluster)
		s.crossShard(n.Engine.Across.Stats())
		s.followers(n.Followers, n.Cluster.Topology().Standby)
	}
}

func (s Scrape) keys(e *engine.Engine) {
	counts := e.Keyspace.Visible()
	s.Gauge("keys", "Keys on the node.", counts.Keys)
	s.Gauge("keys_expiring", "Keys that have an expiry time.", counts.Expiring)
	for _, db := range e.Keyspace.Databases() {
		counts, label := e.Keyspace.VisibleIn(db), Label{"db", db.String()}
		s.Gauge("database_keys", "Keys in a database.", counts.Keys, label)
		s.Gauge("database_keys_expiring", "Those of them that have an expiry time.", counts.Expiring, label)
	}
	s.Counter("keyspace_hits_total", "Reads that found their key.", e.Stats.Hits.Load())
	s.Counter("keyspace_misses_total", "Reads that did not.", e.Stats.Misses.Load())
	s.Counter("expired_keys_total", "Keys deleted because their time had come.", e.Stats.Expired.Load())
	s.Gauge("keys_with_expiring_fields", "Hashes in which some field has an expiry time.", int64(counts.Extended[value.Hash]))
	s.Counter("expired_fields_total", "Hash fields deleted because their time had come.", e.Stats.ExpiredFields.Load())
}

func (s Scrape) memory(e *engine.Engine) {
	settings := e.Settings.Current()
	used, peak := e.Limit.Used()
	s.Gauge("memory_used_bytes", "What counts against maxmemory.", used)
	s.Gauge("memory_peak_bytes", "The most that has been used.", peak)
	s.Gauge("memory_max_bytes", "The setting maxmemory, which is 0 if it is not set.", settings.MaxMemory)
	s.Gauge("memory_keys_budget_bytes", "Where writes are refused or keys evicted: maxmemory, or what the process's limit allows.", e.Memory.Budgets().Keys)
	s.Gauge("memory_scripts_bytes", "What running scripts hold.", e.Memory.Scripts.Load())
	s.Gauge("memory_scripts_budget_bytes", "What they may hold together.", e.Memory.Budgets().Scripts)
	s.Budgets(e.Memory, settings)
	s.Gauge("memory_policy_info", "The setting maxmemory-policy, as a label.", 1, Label{"policy", string(settings.MaxMemoryPolicy)})
	s.Counter("evicted_keys_total", "Keys deleted to stay within maxmemory.", e.Stats.Evicted.Load())
}

// Budgets adds what a node and a proxy both know of their memory.
func (s Scrape) Budgets(g *memory.Governor, settings *config.Settings) {
	b := g.Budgets()
	s.Gauge("memory_limit_bytes", "The most that the process may take, by where that is set.", b.Limit.Bytes, Label{"source", string(b.Limit.Source)})
	s.Gauge("memory_heap_budget_bytes", "What the keys leave to the Go heap.", b.Heap)
	s.Gauge("memory_clients_bytes", "What clients' buffers take.", g.Clients.Load())
	s.Gauge("memory_clients_budget_bytes", "The setting maxmemory-clients, or its default.", cmp.Or(settings.ClientMemoryLimit(), b.Clients))
}

func (s Scrape) clients(e *engine.Engine) {
	stats := &e.Stats
	s.Gauge("connections", "Open connections, with those of replication.", int64(e.Clients.Len()))
	s.Gauge("connections_max", "The setting maxclients.", int64(e.Settings.Current().MaxClients))
	s.Counter("connections_accepted_total", "Connections accepted.", stats.Accepted.Load())
	s.Counter("connections_rejected_total", "Connections refused by maxclients or protected mode.", stats.Rejected.Load())
	const dropped = "Connections closed for passing a limit on their memory."
	s.Counter("connections_dropped_total", dropped, stats.InputCutoff.Load(), Label{"limit", "client-query-buffer-limit"})
	s.Counter("connections_dropped_total", dropped, stats.OutputCutoff.Load(), Label{"limit", "client-output-buffer-limit"})
	s.Counter("connections_dropped_total", dropped, stats.EvictedClients.Load(), Label{"limit", "maxmemory-clients"})
	s.Counter("network_received_bytes_total", "Bytes read from clients.", stats.BytesIn.Load())
	s.Counter("network_sent_bytes_total", "Bytes sent to clients.", stats.BytesOut.Load())

	const denied = "Refusals by the ACL."
	s.Counter("acl_denied_total", denied, e.Refusals.Total(acl.DeniedLogin), Label{"reason", "auth"})
	s.Counter("acl_denied_total", denied, e.Refusals.Total(acl.DeniedCommand), Label{"reason", "command"})
	s.Counter("acl_denied_total", denied, e.Refusals.Total(acl.DeniedKey), Label{"reason", "key"})
	s.Counter("acl_denied_total", denied, e.Refusals.Total(acl.DeniedChannel), Label{"reason", "channel"})

	s.Gauge("pubsub_clients", "Connections that have a subscription.", e.PubSub.Subscribers())
	s.Gauge("pubsub_channels", "Channels that have a subscriber.", int64(e.PubSub.Len(pubsub.Channel)+e.PubSub.Len(pubsub.Shard)))
	s.Counter("pubsub_dropped_messages_total", "Messages that were dropped on their way to subscribers.", e.PubSub.Dropped.Load())
}

// Certificate adds the expiry of the server's certificate, if it has one.
func (s Scrape) Certificate(store *certs.Store) {
	if config := store.Server(); config != nil {
		s.Gauge("tls_certificate_expiry_timestamp_seconds", "When the certificate in use expires.", config.Certificates[0].Leaf.NotAfter.Unix())
	}
}

func (n Node) gate(s Scrape) {
	waits := n.Server.GateWaits()
	s.Histogram("gate_wait_seconds", "How long replies that were held waited for replicas or the disk.", server.WaitBounds[:], waits.Counts[:], waits.Sum)
	end := n.Engine.Log.End() // read first, so that no later write counts
	s.Gauge("gate_pending_bytes", "The log that has yet to reach all that replies wait for.", max(0, int64(end-n.Engine.Gate.Released())))
}
