package replication

import (
	"errors"
	"fmt"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/wire/resp"
)

const tickPeriod = 2 * pulse.Period

var (
	pingRecord   = resp.AppendCommand(nil, "PING")
	getAckRecord = resp.AppendCommand(nil, "REPLCONF", "GETACK", "*")
)

// tick does the master's periodic work.
func (repl *Replicator) tick() {
	for pulse.Await(repl.ctx, tickPeriod) == nil {
		repl.hurryIfLate()
		repl.dropLaggards()
		repl.ping()
		repl.expireBacklog()
		repl.checkGoodReplicas()
	}
}

func (repl *Replicator) dropLaggards() {
	settings := repl.settings()
	limit := settings.ClientOutputBufferLimit.Replica
	_, soft := repl.bufferLimits()
	repl.mu.Lock()
	defer repl.mu.Unlock()
	for _, r := range repl.replicas {
		r.excuseIfUnsent()
		if r.online() && !r.Legacy && since(&r.heard) > settings.ReplTimeout {
			r.drop(errors.New("it was silent for repl-timeout"))
		}
		switch {
		case !r.sender.caughtUp.Load() || r.sender.reader.Lag() <= soft || r.pacer.protects():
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
func (repl *Replicator) ping() {
	repl.mu.Lock()
	if len(repl.replicas) == 0 {
		repl.lastPing = time.Now()
	}
	due := repl.leading && time.Since(repl.lastPing) >= repl.settings().ReplPingReplicaPeriod && !repl.Admission.State().WritesPaused()
	if due {
		repl.lastPing = time.Now()
		repl.Log.Append(pingRecord)
	}
	repl.mu.Unlock()
	if due {
		repl.Log.Flush()
	}
}

// expireBacklog spares a node of a cluster. Its gate may be waiting for a replica
// that has no link, and holds only the writes that are logged.
func (repl *Replicator) expireBacklog() {
	ttl := repl.settings().ReplBacklogTTL
	repl.mu.Lock()
	defer repl.mu.Unlock()
	if repl.shard == nil && repl.leading && len(repl.replicas)+len(repl.readers) == 0 && ttl > 0 && time.Since(repl.aloneSince) > ttl {
		repl.Clock.Stop()
		repl.Log.KeepBacklog(false)
	}
}

// goodReplicas counts those that were heard from lately. It needs repl.mu.
func (repl *Replicator) goodReplicas() int {
	good := 0
	for _, r := range repl.replicas {
		if r.online() && !r.SnapshotOnly && since(&r.heard).Truncate(time.Second) <= repl.settings().MinReplicasMaxLag {
			good++
		}
	}
	return good
}

// checkGoodReplicas applies min-replicas-to-write. In a cluster the Shard does.
func (repl *Replicator) checkGoodReplicas() {
	if repl.shard != nil {
		return
	}
	repl.mu.Lock()
	defer repl.mu.Unlock()
	settings := repl.settings()
	refuse := repl.leading && settings.MinReplicasMaxLag > 0 && repl.goodReplicas() < settings.MinReplicasToWrite
	if refuse != repl.refusing {
		repl.refusing = refuse
		repl.Admission.SetTooFewReplicas(refuse)
	}
}
