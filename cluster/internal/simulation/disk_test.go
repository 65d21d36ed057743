package simulation

import (
	"fmt"
	"slices"

	"shoal/cluster/internal/shard"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// directory is what is on a node's disk.
type directory struct {
	topo    *topology.Topology
	stored  shard.Stored
	lineage string
	file    []record
}

// loseLog drops the end of a stopped node's file, as a power cut would.
func (n *node) loseLog(keep int) {
	n.log("%s keeps %d of %d records", n.id, keep, len(n.file))
	n.file, n.lineage = n.file[:keep], fmt.Sprint("after ", n.world.serial)
	n.waiveIfGone()
}

// copyDirectory is an operator's copy, which may be put back at any later time.
func (n *node) copyDirectory() {
	n.log("%s's directory is copied", n.id)
	n.backup = new(n.directory)
	n.backup.file = slices.Clip(n.file)
}

// restoreDirectory puts the copy in the place of a stopped node's directory.
func (n *node) restoreDirectory() {
	n.log("%s gets back an older directory, with %d of %d records", n.id, len(n.backup.file), len(n.file))
	n.directory = *n.backup
	n.tally.oldCopies++
	n.promises[n.committed.Node(n.id).Shard].restored = true
	n.waiveIfGone()
}

func holdsAll(records, told []record) bool { return len(records) >= len(told) && agree(records, told) }

// waiveIfGone forgives writes of which an old directory has replaced the last copy.
// Nothing can tell that it has.
func (n *node) waiveIfGone() {
	own := n.committed.ShardOf(n.id)
	promise := n.promises[own.ID]
	holds := func(other *node) bool {
		return n.committed.ShardOf(other.id) == own && holdsAll(other.file, promise.told) && (other.process == nil || !other.process.loading)
	}
	if promise.restored && !slices.ContainsFunc(n.nodes, holds) {
		n.log("no copy is left of what %s acknowledged", own.ID)
		promise.waive(true)
		n.keysVoid = true
	}
}

// setAside is what a node does before a full sync. It fails if the node is about to
// drop acknowledged writes that a promotion has lost.
func (p *process) setAside() {
	mark := replog.Mark{Offset: int64(len(p.records))}
	if len(p.records) > 0 {
		mark.ID = p.records[len(p.records)-1].id
	}
	if shard.LossOf(p.view, mark, len(p.records) > 0) != nil && p.flaw != noSetAside {
		p.tally.setAside++
		return
	}
	for _, loss := range p.promise().losses {
		if first := loss.first; p.view.Version >= loss.version && len(p.records) > first && p.records[first].serial == loss.serial {
			p.fail("%s discards an acknowledged write that a promotion lost, and does not set it aside", p.id)
		}
	}
}

// breakDisk hangs the append-only file, and perhaps the whole disk. The node notices
// after half a node timeout.
func (n *node) breakDisk(whole bool) {
	n.log("%s's disk hangs (all of it: %v)", n.id, whole)
	n.stalled[appends], n.stalled[stores], n.stalled[topologies] = true, whole, whole
	n.after(nodeTimeout/2, func() { n.badDisk = n.stalled[appends] })
}

func (n *node) mendDisk() {
	n.stalled[appends], n.stalled[stores], n.stalled[topologies], n.badDisk = false, false, false, false
}

// startTwin starts a copy of the directory on another host. The bus refuses it while
// anyone reaches the original. Otherwise it takes the id, and the original goes on
// answering its own clients until it is heard again and refused in turn.
func (n *node) startTwin() {
	original := n.process
	reachable := !original.frozen && slices.ContainsFunc(n.nodes, func(other *node) bool { return other != n && other.isRunning() && other.talksWith(n) })
	if reachable && n.flaw != noTwinCheck {
		n.log("a twin of %s is refused", n.id)
		return
	}
	n.log("a twin of %s takes its place", n.id)
	n.tally.twins++
	if own := original.view.ShardOf(n.id); !reachable && own.Master == n.id && len(own.InSync) == 1 {
		original.promise().waive(true) // it needs nobody, so nobody can stop it
		n.keysVoid = true
	}
	twin := &node{world: n.world, id: n.id, index: n.index, config: n.config, clockRate: n.clockRate, directory: n.directory, backup: n.backup}
	n.nodes[n.index] = twin
	n.displaced = true
	for i := range n.deafTo {
		n.deafTo[i] = true
	}
	twin.restoreDirectory()
	twin.start()
	var serve func()
	serve = func() {
		original.command(int(n.serial))
		original.after(n.upTo(4*retryInterval), serve)
	}
	original.after(0, serve)
	n.after(n.upTo(3*nodeTimeout), n.kill)
}
