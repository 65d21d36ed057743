package status

import (
	"fmt"
	"slices"
)

// successor returns a replica that could take over and lose nothing that the shard's mode promises.
func (s *Shard) successor() *Node {
	if i := slices.IndexFunc(s.Replicas, func(n Node) bool { return n.Up() && n.InSync }); i >= 0 {
		return &s.Replicas[i]
	}
	return nil
}

// furthest returns the replica that is up and has most of the log.
func (s *Shard) furthest() (best *Node) {
	for i := range s.Replicas {
		if n := &s.Replicas[i]; n.Up() && (best == nil || n.Facts.Offset > best.Facts.Offset) {
			best = n
		}
	}
	return best
}

// isStranded reports whether the shard's latest writes are only on nodes that are down. In
// an async shard any replica may take over, though none is linked to a dead master.
func (s *Shard) isStranded() bool {
	return len(s.Slots) > 0 && !s.Master.Up() && s.successor() == nil && (!s.Async || s.furthest() == nil)
}

// majorityFirst stands in for advice that the voters could not carry out. It would also
// take nodes for dead that may only be out of touch.
const majorityFirst = "First bring back a majority of the voters, as above."

func (a *Assessment) checkMasters() {
	replaceable := serving(func(s *Shard) bool { return !s.Master.Up() && !s.isStranded() })
	const problem = "Slots are out of service, since their master is down: %s."
	if !a.hasMajority() {
		a.flag(Critical, "master-down", replaceable, problem, majorityFirst)
		a.flag(Critical, "master-down-no-heir", serving((*Shard).isStranded),
			"Slots are out of service, since their master is down and no replica that is up has all its writes: %s.", majorityFirst)
		return
	}
	a.flagEach(Critical, "master-down", replaceable, problem,
		"A replica should take over in seconds. If none does, as under cluster-replica-no-failover, run %s.", func(master *Node) string {
			shard, _ := a.Find(master.ID)
			if successor := shard.successor(); successor != nil {
				return tool("failover", successor.Address)
			}
			return send(shard.furthest().Address, "CLUSTER FAILOVER FORCE")
		})
	for i := range a.Shards {
		if shard := &a.Shards[i]; shard.isStranded() {
			a.addStranded(shard)
		}
	}
}

// addStranded names all of the shard's nodes that are down, since any may have the only copy.
func (a *Assessment) addStranded(shard *Shard) {
	down := slices.DeleteFunc(slices.Collect(shard.Nodes()), (*Node).Up)
	outcome := "gives up the shard's keys, and another master takes its slots"
	if replica := shard.furthest(); replica != nil {
		outcome = "makes " + replica.Address + " the master, without the writes that it lacks"
	}
	a.add(Critical, "master-down-no-heir", down,
		fmt.Sprintf("The %s of %s are out of service, since it is down and no replica that is up has all its writes.", Count(shard.Slots.Len(), "slot"), shard.Master.Address),
		fmt.Sprintf("Start %s again, with the same data: there may be no other copy. Only if all of that data is gone for good, %s %s.",
			addresses(down), tool("remove-node", shard.Master.ID, "--force", "--via", a.Source), outcome))
}

// checkSpareNodes finds the nodes that are down, and have nothing that no other has.
func (a *Assessment) checkSpareNodes() {
	spare := func(s *Shard, n *Node) bool {
		return !n.Up() && !s.isStranded() && (n != &s.Master || len(s.Slots) == 0)
	}
	if !a.hasMajority() {
		a.flag(Warning, "node-down", spare, "Out of reach: %s.", majorityFirst)
		return
	}
	replaced := func(n *Node) bool {
		_, member := a.Find(n.Occupant)
		return n.Occupant != "" && member == nil
	}
	a.flag(Warning, "cut-off", func(s *Shard, n *Node) bool { return spare(s, n) && n.Facts != nil }, "The voters do not hear %s, which runs.",
		"Check that the cluster bus is open between the nodes, and that they have the same cluster-secret.")
	a.flagEach(Warning, "node-replaced", func(s *Shard, n *Node) bool { return spare(s, n) && replaced(n) },
		"A node that is not in the cluster runs in the place of %s, as after a start on an empty directory.",
		"Start the old one on its own directory, or let the new one take its place: %s.",
		func(n *Node) string { return a.forget(n) + ", then " + a.addReplica(n.Address) })
	a.flagEach(Warning, "node-down", func(s *Shard, n *Node) bool { return spare(s, n) && n.Facts == nil && !replaced(n) },
		"Down, and not needed to serve any slot: %s.", "Start each again, or forget it with %s.", a.forget)
}
