package move

import (
	"slices"
	"time"

	"shoal/internal/topology"
)

// job is this process's side of one open migration. It has one stream, and is
// never tried again.
type job struct {
	topology.Migration
	isSource bool

	// What the stream has reported.
	ready, finished bool
	// trouble is why the job is to be aborted, or "".
	trouble string

	stopped, held bool
	heldAt        time.Duration
	proposeAt     time.Duration
}

func (m *Machine) job(id topology.MigrationID) *job {
	if i := slices.IndexFunc(m.jobs, func(j *job) bool { return j.ID == id }); i >= 0 {
		return m.jobs[i]
	}
	return nil
}

// Ready tells that a source has little left to send, or that a target has the end
// of the stream.
func (m *Machine) Ready(id topology.MigrationID) {
	if j := m.job(id); j != nil {
		j.ready = true
	}
}

// Finished tells that the target has confirmed the last byte through its gate.
func (m *Machine) Finished(id topology.MigrationID) {
	if j := m.job(id); j != nil {
		j.finished = true
	}
}

// Broke tells that a stream has failed.
func (m *Machine) Broke(id topology.MigrationID, reason string) {
	if j := m.job(id); j != nil && j.trouble == "" {
		j.trouble, j.proposeAt = reason, 0
	}
}

// open begins steps 1 and 2.
func (m *Machine) open(migration topology.Migration) {
	j := &job{Migration: migration, isSource: m.leads(migration.Source)}
	m.jobs = append(m.jobs, j)
	if j.isSource {
		m.emit(Send{migration})
	} else {
		m.emit(Receive{migration})
	}
}

func (m *Machine) advance(j *job) {
	if reason := m.obstacle(j); reason != "" {
		m.Broke(j.ID, reason)
	}
	switch {
	case j.trouble != "":
		// The hold stays: the move may have been proposed, and may yet commit.
		m.stop(j)
		m.propose(&j.proposeAt, topology.AbortMigration{ID: j.ID, Reason: j.trouble})
	case j.ready && !j.held:
		// Step 3. The target holds too, so that it sends nobody back to a source
		// that has already let go.
		j.held, j.heldAt = true, m.facts.Now
		m.emit(Hold{j.Migration})
		m.emit(Finish{j.ID})
	case j.finished && j.isSource:
		// Step 4.
		m.propose(&j.proposeAt, topology.CommitMigration{
			ID: j.ID, SourceEpoch: j.Source.Epoch, TargetEpoch: j.Target.Epoch, PauseMillis: (m.facts.Now - j.heldAt).Milliseconds(),
		})
	}
}

// obstacle says why a job should not go on, or "".
func (m *Machine) obstacle(j *job) string {
	own, other, ownName, otherName := j.Source, j.Target, "The source", "The target"
	if !j.isSource {
		own, other, ownName, otherName = other, own, otherName, ownName
	}
	switch {
	case !m.leads(own):
		return ownName + " is handing over its shard"
	case m.facts.Topology.Node(other.Master).Failed:
		return otherName + " is out of reach"
	case j.held && m.facts.Now-j.heldAt >= m.facts.NodeTimeout:
		return "The slots were paused for the node timeout"
	}
	return ""
}

func (m *Machine) stop(j *job) {
	if !j.stopped {
		j.stopped = true
		m.emit(Stop{j.ID})
	}
}

// closeIfDecided is step 5: a hold ends only when the topology shows that the
// migration has moved the slots, or never will.
func (m *Machine) closeIfDecided(j *job) bool {
	if m.facts.Topology.Migration(j.ID) != nil {
		return false
	}
	if j.held {
		m.emit(Release{j.ID}) // its stream has nothing more to write, and clients wait
	}
	m.stop(j)
	return true
}
