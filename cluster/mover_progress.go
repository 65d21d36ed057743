package cluster

import "shoal/internal/topology"

// MigrationProgress reports on a migration, if this node is sending or receiving
// it. A target cannot tell the snapshot from the log, and calls both streaming.
func (c *Cluster) MigrationProgress(id topology.MigrationID) (topology.Progress, bool) {
	t := c.mover.transfer(id)
	if t == nil {
		return topology.Progress{}, false
	}
	p := topology.Progress{Phase: topology.Connecting, Sent: t.received.Load()}
	if p.Sent > 0 {
		p.Phase = topology.Streaming
	}
	if sending := t.sending.Load(); sending != nil {
		sent := sending.Progress()
		p = topology.Progress{Phase: topology.Snapshotting, Sent: sent.Sent, Remaining: sent.Left}
		if sent.SnapshotDone {
			p.Phase = topology.Streaming
		}
	}
	select {
	case <-t.paused:
		p.Phase = topology.Paused
	default:
	}
	return p, true
}
