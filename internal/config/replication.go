package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Replication holds the settings of masters and replicas.
type Replication struct {
	ReplicaOf             Endpoint
	MasterAuth            string
	MasterUser            string
	ReplicaReadOnly       bool
	ReplicaServeStaleData bool
	ReplicaPriority       int
	ReplicaAnnounceIP     string
	ReplicaAnnouncePort   int
	ReplDisklessSync      bool
	ReplDisklessLoad      DisklessLoad
	ReplBacklogSize       int64
	ReplBacklogTTL        time.Duration
	ReplTimeout           time.Duration
	ReplPingReplicaPeriod time.Duration
	MinReplicasToWrite    int
	MinReplicasMaxLag     time.Duration
	ShutdownTimeout       time.Duration
}

// DisklessLoad says when a replica may drop its data before the master's
// snapshot has arrived whole.
type DisklessLoad string

// The choices. LoadSwapping is served as LoadIfEmpty, which also keeps the old
// data until the new is here.
const (
	LoadFromDisk DisklessLoad = "disabled"
	LoadIfEmpty  DisklessLoad = "on-empty-db"
	LoadSwapping DisklessLoad = "swapdb"
	LoadFlushing DisklessLoad = "flush-before-load"
)

// Endpoint is a host and a port. The zero value is none.
type Endpoint struct {
	Host string
	Port int
}

func replicationSettings() []setting {
	return []setting{
		{
			name: "replicaof", aliases: []string{"slaveof"}, effect: works, change: atStart, initial: "",
			value: endpoint(func(s *Settings) *Endpoint { return &s.ReplicaOf }),
			doc:   "The master of a standalone replica. REPLICAOF changes it.",
		},
		{
			name: "masterauth", aliases: []string{"primaryauth"}, effect: works, initial: "",
			value: secretText(func(s *Settings) *string { return &s.MasterAuth }),
			doc:   "The password that a replica gives its master.",
		},
		{
			name: "masteruser", aliases: []string{"primaryuser"}, effect: works, initial: "",
			value: text(func(s *Settings) *string { return &s.MasterUser }, "text"),
			doc:   "The user that a replica logs in as.",
		},
		{
			name: "replica-read-only", aliases: []string{"slave-read-only"}, effect: works, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.ReplicaReadOnly }),
			doc:   "Makes a replica refuse writes from clients.",
		},
		{
			name: "replica-serve-stale-data", aliases: []string{"slave-serve-stale-data"}, effect: works, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.ReplicaServeStaleData }),
			doc:   "Lets a replica answer while its link to the master is down.",
		},
		{
			name: "replica-priority", aliases: []string{"slave-priority"}, effect: works, initial: "100",
			value: integer(func(s *Settings) *int { return &s.ReplicaPriority }, 0, math.MaxInt32),
			doc:   "Under Sentinel or in a Sentinel group, the replica with the lowest number is promoted. 0 means never.",
		},
		{
			name: "replica-announce-ip", aliases: []string{"slave-announce-ip"}, effect: works, initial: "",
			value: text(func(s *Settings) *string { return &s.ReplicaAnnounceIP }, "address"),
			doc:   "The address that a replica tells its master.",
		},
		{
			name: "replica-announce-port", aliases: []string{"slave-announce-port"}, effect: works, initial: "0",
			value: integer(func(s *Settings) *int { return &s.ReplicaAnnouncePort }, 0, 65535),
			doc:   "The port that a replica tells its master. 0 means the real one.",
		},
		{
			name: "repl-diskless-sync", effect: works, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.ReplDisklessSync }),
			doc:   "Streams a full sync without writing it to disk first.",
		},
		{
			name: "repl-diskless-load", effect: works, initial: "on-empty-db",
			value: oneOf(func(s *Settings) *DisklessLoad { return &s.ReplDisklessLoad },
				LoadFromDisk, LoadIfEmpty, LoadSwapping, LoadFlushing),
			doc: "When a replica loads a full sync straight from the link. Otherwise it stores the snapshot on disk first.",
		},
		{
			name: "repl-backlog-size", effect: works, initial: "10mb",
			value: memory(func(s *Settings) *int64 { return &s.ReplBacklogSize }, 1, math.MaxInt64),
			doc:   "How much of the log is kept for replicas that reconnect.",
		},
		{
			name: "repl-backlog-ttl", effect: works, initial: "3600",
			value: seconds(func(s *Settings) *time.Duration { return &s.ReplBacklogTTL }, 0, math.MaxInt32),
			doc:   "Frees the backlog of a master that has had no replica for this long. 0 means never.",
		},
		{
			name: "repl-timeout", effect: works, initial: "60",
			value: seconds(func(s *Settings) *time.Duration { return &s.ReplTimeout }, 1, math.MaxInt32),
			doc:   "Drops a replication link that has been silent this long.",
		},
		{
			name: "repl-ping-replica-period", aliases: []string{"repl-ping-slave-period"}, effect: works, initial: "10",
			value: seconds(func(s *Settings) *time.Duration { return &s.ReplPingReplicaPeriod }, 1, math.MaxInt32),
			doc:   "How often a master pings its replicas through the log.",
		},
		{
			name: "min-replicas-to-write", aliases: []string{"min-slaves-to-write"}, effect: works, initial: "0",
			value: integer(func(s *Settings) *int { return &s.MinReplicasToWrite }, 0, math.MaxInt32),
			doc:   "Refuses writes with fewer good replicas than this.",
		},
		{
			name: "min-replicas-max-lag", aliases: []string{"min-slaves-max-lag"}, effect: works, initial: "10",
			value: seconds(func(s *Settings) *time.Duration { return &s.MinReplicasMaxLag }, 0, math.MaxInt32),
			doc:   "How lately a replica must have acknowledged to count as good.",
		},
		{
			name: "shutdown-timeout", effect: works, initial: "10",
			value: seconds(func(s *Settings) *time.Duration { return &s.ShutdownTimeout }, 0, math.MaxInt32),
			doc:   "How long a standalone master that is stopping waits for its replicas to catch up.",
		},
	}
}

func endpoint(field func(*Settings) *Endpoint) value {
	return typed(field, "host port", parseEndpoint, func(e Endpoint) string {
		if e == (Endpoint{}) {
			return ""
		}
		return fmt.Sprintf("%s %d", e.Host, e.Port)
	}).asList()
}

func parseEndpoint(text string) (Endpoint, error) {
	words := strings.Fields(text)
	if len(words) == 0 || strings.EqualFold(strings.Join(words, " "), "no one") {
		return Endpoint{}, nil
	}
	if len(words) == 2 {
		if port, err := strconv.ParseUint(words[1], 10, 16); err == nil {
			return Endpoint{words[0], int(port)}, nil
		}
	}
	return Endpoint{}, errors.New("argument must be a host and a port")
}
