package replication

import (
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"shoal/internal/config"
	"shoal/internal/replog"
)

type counters struct {
	full, resumed, notResumed atomic.Int64
	sent, received            atomic.Int64
}

// Status is the state of replication at one moment.
type Status struct {
	History replog.History
	// Master is nil unless the node follows one, or will once it has loaded its files.
	Master       *MasterStatus
	Replicas     []ReplicaStatus
	GoodReplicas int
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
	// Offset is what it has acknowledged.
	Offset int64
	Silent time.Duration
}

// Status returns the state of replication.
func (e *Engine) Status() Status {
	inSync := e.shard == nil || e.shard.InSync()
	e.mu.Lock()
	defer e.mu.Unlock()
	s := Status{
		History: e.Log.History(), GoodReplicas: e.goodReplicas(), Failover: "no-failover",
		FullSyncs: e.counts.full.Load(), Resumed: e.counts.resumed.Load(), NotResumed: e.counts.notResumed.Load(),
		Sent: e.counts.sent.Load(), Received: e.counts.received.Load(),
	}
	if e.handover != nil {
		s.Failover = e.handover.state
	}
	if e.follower != nil {
		s.Master = e.follower.status(inSync)
	} else if master := e.settings().ReplicaOf; master != (config.Endpoint{}) && !e.leading {
		s.Master = &MasterStatus{Host: master.Host, Port: master.Port, DownFor: -time.Second}
	}
	for _, r := range e.replicas {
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

func (f *follower) status(inSync bool) *MasterStatus {
	host, port, _ := net.SplitHostPort(f.addr)
	s := &MasterStatus{
		Host: host, State: LinkState(f.state.Load()), Silent: since(&f.heard), DownFor: -time.Second,
		SyncSize: f.syncSize.Load(), SyncRead: f.syncRead.Load(),
	}
	s.Port, _ = strconv.Atoi(port)
	s.Up = s.State == Connected && inSync
	if f.downSince.Load() != 0 {
		s.DownFor = since(&f.downSince)
	}
	return s
}
