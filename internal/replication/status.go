package replication

import (
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"shoal/internal/config"
	"shoal/internal/replication/replog"
)

type counters struct {
	full, resumed, notResumed atomic.Int64
	sent, received            atomic.Int64
}

// Status is the state of replication at one moment.
type Status struct {
	History replog.History
	// Applied is the offset that the keyspace stands at. History's is the logged one.
	Applied int64
	// Master is nil unless the node is a replica, or will be once it has loaded its files.
	Master       *MasterStatus
	Replicas     []ReplicaStatus
	GoodReplicas int
	// Readers are those of the change feed.
	Readers []ReaderStatus
	// Failover is the state of a FAILOVER, as INFO names it.
	Failover string

	// Counts since the start, of requests to sync and of bytes.
	FullSyncs, Resumed, NotResumed int64
	Sent, Received                 int64
}

// MasterStatus describes a replica's link to its master.
type MasterStatus struct {
	Host  string
	Port  int
	State LinkState
	// Up says that the link is connected and, in a cluster, that this node is in sync.
	Up bool
	// Silent is the time since the master last sent anything.
	Silent time.Duration
	// DownFor is the time since the link was last connected, or negative if it never was.
	DownFor time.Duration
	// Of a snapshot in transit. SyncSize is 0 if the master did not say.
	SyncSize, SyncRead int64
}

// ReplicaStatus describes one replica of this node.
type ReplicaStatus struct {
	IP   string
	Port int
	// State is its phase, as INFO names it.
	State  string
	Online bool
	// Offset is what it has applied.
	Offset int64
	Silent time.Duration
}

// Status returns the state of replication.
func (repl *Replicator) Status() Status {
	inSync := repl.shard == nil || repl.shard.InSync()
	repl.mu.Lock()
	defer repl.mu.Unlock()
	s := Status{
		History: repl.Log.History(), GoodReplicas: repl.goodReplicas(), Readers: repl.readerStatus(), Failover: "no-failover",
		FullSyncs: repl.counts.full.Load(), Resumed: repl.counts.resumed.Load(), NotResumed: repl.counts.notResumed.Load(),
		Sent: repl.counts.sent.Load(), Received: repl.counts.received.Load(),
	}
	s.Applied = s.History.Current.Offset - max(int64(s.History.End-repl.Log.Applied()), 0)
	if repl.handover != nil {
		s.Failover = repl.handover.state
	}
	if repl.follower != nil {
		s.Master = repl.follower.status(inSync)
	} else if repl.master != "" {
		s.Master = unlinked(repl.master)
	} else if master := repl.settings().ReplicaOf; master != (config.Endpoint{}) && !repl.leading {
		s.Master = unlinked(address(master))
	}
	for _, r := range repl.replicas {
		status := ReplicaStatus{IP: r.IP, Port: r.Port, State: phase(r.phase.Load()).String(), Online: r.online()}
		if acked := r.acked.Load(); acked >= 0 {
			status.Offset = acked - r.origin.Load()
		}
		if status.Online {
			status.Silent = since(&r.heard)
		}
		s.Replicas = append(s.Replicas, status)
	}
	return s
}

// unlinked describes a link that has never been up.
func unlinked(addr string) *MasterStatus {
	host, port, _ := net.SplitHostPort(addr)
	s := &MasterStatus{Host: host, DownFor: -time.Second}
	s.Port, _ = strconv.Atoi(port)
	return s
}

func (f *follower) status(inSync bool) *MasterStatus {
	s := unlinked(f.addr)
	s.State, s.Silent, s.SyncSize, s.SyncRead = LinkState(f.state.Load()), since(&f.heard), f.syncSize.Load(), f.syncRead.Load()
	s.Up = s.State == Connected && inSync
	if f.downSince.Load() != 0 {
		s.DownFor = since(&f.downSince)
	}
	return s
}
