package replication

import (
	"errors"
	"fmt"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/wire/resp"
)

const tickPeriod = 250 * time.Millisecond

var (
	pingRecord   = resp.AppendCommand(nil, "PING")
	getAckRecord = resp.AppendCommand(nil, "REPLCONF", "GETACK", "*")
)

// tick does the master's periodic work.
func (e *Replicator) tick() {
	for pulse.Sleep(e.ctx, tickPeriod) == nil {
		e.hurryIfLate()
		e.dropLaggards()
		e.ping()
		e.expireBacklog()
		e.checkGoodReplicas()
	}
}

func (e *Replicator) dropLaggards() {
	settings := e.settings()
	limit := settings.ClientOutputBufferLimit.Replica
	_, soft := e.bufferLimits()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range e.replicas {
		r.excuseIfUnsent()
		if r.online() && !r.Legacy && since(&r.heard) > settings.ReplTimeout {
			r.drop(errors.New("it was silent for repl-timeout"))
		}
		switch {
		case !r.feed.caughtUp.Load() || r.feed.reader.Lag() <= soft || r.pacer.protects():
			r.overSoftLimit = time.Time{}
		case r.overSoftLimit.IsZero():
			r.overSoftLimit = time.Now()
		case time.Since(r.overSoftLimit) > limit.SoftFor:
			r.drop(fmt.Errorf("it stayed more than %d bytes behind; raise client-output-buffer-limit for replicas", limit.Soft))
		}
	}
}

// ping shows idle replicas that the master is alive. A pause is meant to hold
// the offset still, so it stops pings too.
func (e *Replicator) ping() {
	e.mu.Lock()
	if len(e.replicas) == 0 {
		e.lastPing = time.Now()
	}
	due := e.leading && time.Since(e.lastPing) >= e.settings().ReplPingReplicaPeriod && !e.Admission.State().WritesPaused()
	if due {
		e.lastPing = time.Now()
		e.Log.Append(pingRecord)
	}
	e.mu.Unlock()
	if due {
		e.Log.Flush()
	}
}

// expireBacklog spares a node of a cluster. Its gate may be waiting for a replica
// that has no link, and holds only the writes that are logged.
func (e *Replicator) expireBacklog() {
	ttl := e.settings().ReplBacklogTTL
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.shard == nil && e.leading && len(e.replicas) == 0 && ttl > 0 && time.Since(e.aloneSince) > ttl {
		e.Log.KeepBacklog(false)
	}
}

// goodReplicas counts those that were heard from lately. It needs e.mu.
func (e *Replicator) goodReplicas() int {
	good := 0
	for _, r := range e.replicas {
		if r.online() && !r.SnapshotOnly && since(&r.heard).Truncate(time.Second) <= e.settings().MinReplicasMaxLag {
			good++
		}
	}
	return good
}

// checkGoodReplicas applies min-replicas-to-write. In a cluster the Shard does.
func (e *Replicator) checkGoodReplicas() {
	if e.shard != nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	settings := e.settings()
	refuse := e.leading && settings.MinReplicasMaxLag > 0 && e.goodReplicas() < settings.MinReplicasToWrite
	if refuse != e.refusing {
		e.refusing = refuse
		e.Admission.SetTooFewReplicas(refuse)
	}
}
