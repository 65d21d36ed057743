package status

import (
	"fmt"
	"slices"

	"shoal/internal/topology"
)

func (a *Assessment) checkSlots() {
	if n := a.Unowned.Len(); n > 0 {
		advice := "Give them to a master with CLUSTER ADDSLOTSRANGE, or run `valkey-cli --cluster fix " + a.Source + "`."
		if len(a.matching(serving(func(*Shard) bool { return true }))) == 0 {
			advice = "Form a cluster with `shoal cluster create`, or join one with `shoal cluster add-node`."
		}
		a.add(Critical, "unowned-slots", nil, fmt.Sprintf("No shard owns %s (%s), so their keys cannot be used.", Count(n, "slot"), some(a.Unowned.Strings())), advice)
	}
}

// hasHeir reports whether a replica could take over and lose nothing that the shard's mode promises.
func (s *Shard) hasHeir() bool {
	return slices.ContainsFunc(s.Replicas, func(n Node) bool { return n.Up() && n.InSync })
}

func (s *Shard) hasLiveReplica() bool {
	return slices.ContainsFunc(s.Replicas, func(n Node) bool { return n.Up() })
}

func (a *Assessment) checkMasters() {
	// In an async shard any replica may take over, and none is linked to a dead master.
	replaceable := func(s *Shard) bool { return s.hasHeir() || s.Async && s.hasLiveReplica() }
	a.flag(Critical, "master-down", serving(func(s *Shard) bool { return !s.Master.Up() && replaceable(s) }),
		"Slots are out of service, since their master is down: %s.",
		"A replica should take over in seconds. If none does, check the voters and cluster-replica-no-failover, or send it CLUSTER FAILOVER FORCE.")
	a.flag(Critical, "master-down-no-heir", serving(func(s *Shard) bool { return !s.Master.Up() && !replaceable(s) }),
		"Slots are out of service, since their master is down and no replica that is up has all its writes: %s.",
		"Restart the master. If its data is gone, CLUSTER FAILOVER FORCE on a replica serves again without the writes that it lacks. "+
			"With no replica either, `shoal cluster remove-node ID --force --via "+a.Source+"` gives its slots, empty, to another master.")
	a.flag(Critical, "loading", serving(func(s *Shard) bool { return s.Master.Up() && s.Master.Facts.Loading }),
		"Slots are out of service while their master loads its data: %s.", "Wait; INFO persistence shows the progress.")
	a.flag(Critical, "cluster-down", saying(func(f *Facts) bool { return f.Down && !f.Loading && a.Unowned.Len() == 0 }),
		"Commands on keys get CLUSTERDOWN from %s.", "Check that the cluster bus is open between the nodes, and read their logs.")
}

func (a *Assessment) checkVoters() {
	voters := a.matching(func(_ *Shard, n *Node) bool { return n.Voter })
	dead := a.matching(func(_ *Shard, n *Node) bool { return n.Voter && !n.Up() })
	live, majority := len(voters)-len(dead), len(voters)/2+1
	switch {
	case live < majority:
		a.add(Critical, "no-majority", dead,
			fmt.Sprintf("Only %d of %s can be reached, and %d must be: nothing can fail over, and the topology cannot change.", live, Count(len(voters), "voter"), majority),
			"Restart "+addresses(dead)+". If they are gone for good, "+a.TakeoverAdvice()+".")
	case a.Leader == "":
		a.add(Critical, "no-leader", nil, "The voters have no leader, so nothing can fail over.",
			"An election takes under a second. If this lasts, check that the cluster bus is open between "+addresses(voters)+".")
	case live == majority && len(dead) > 0:
		a.add(Warning, "bare-majority", dead,
			fmt.Sprintf("Only %d of %d voters can be reached. If one more is lost, nothing can fail over.", live, len(voters)),
			"Restart "+addresses(dead)+", or add a node to take over the vote.")
	case len(voters) == 1 && len(a.matching(func(*Shard, *Node) bool { return true })) > 1:
		a.add(Notice, "one-voter", voters, "Nothing can fail over without "+addresses(voters)+", the only voter.", "Run three nodes or more.")
	}
}

func (a *Assessment) checkAgreement() {
	a.flag(Critical, "split", saying(func(f *Facts) bool { return f.Split }),
		"The cluster has split in two, and both sides may serve the same slots, say %s.",
		"Choose one side. Then empty the nodes of the other, CLUSTER RESET them and add them again.")
	generation := ""
	if _, source := a.Find(a.Source); source != nil && source.Facts != nil {
		generation = source.Facts.Generation
	}
	a.flag(Warning, "disagreement", saying(func(f *Facts) bool { return f.Version < a.Version || generation != "" && f.Generation != generation }),
		"An old or different topology may send clients to the wrong node from %s.", "Check that the cluster bus is open between the nodes, and read their logs.")
}

func (a *Assessment) checkReplicas() {
	a.flag(Warning, "node-down", func(s *Shard, n *Node) bool { return !n.Up() && (n != &s.Master || len(s.Slots) == 0) },
		"Down, and not needed to serve any slot: %s.",
		"Restart each, or forget it with `shoal cluster remove-node ID --via "+a.Source+"`.")
	a.flag(Warning, "replica-out-of-sync", func(s *Shard, n *Node) bool { return n != &s.Master && n.Up() && !n.InSync && s.Master.Up() },
		"Not in sync with the master, so unable to take over: %s.", "A new or restarted replica catches up by itself. If this lasts, read its log.")

	// A cluster with no replica at all was built that way.
	grade := Notice
	if slices.ContainsFunc(a.Shards, func(s Shard) bool { return len(s.Replicas) > 0 }) {
		grade = Warning
	}
	a.flag(grade, "no-replica", serving(func(s *Shard) bool { return len(s.Replicas) == 0 && s.Master.Up() }),
		"No replica can take over from %s.", "Add one to each with `shoal cluster add-node NEW "+a.Source+" --replica`.")
	a.flag(Warning, "no-in-sync-replica", serving(func(s *Shard) bool { return len(s.Replicas) > 0 && s.Master.Up() && !s.hasHeir() }),
		"No replica is in sync with %s, so the latest writes have one copy.", "Do not stop such a master until a replica has caught up.")
}

func (a *Assessment) checkPersistence() {
	const advice = "Free space on the disk, or see the log for another cause."
	a.flag(Critical, "append-failed", saying(func(f *Facts) bool { return f.AppendFailed }), "The append-only file cannot be written on %s, so writes fail.", advice)
	a.flag(Warning, "rewrite-failed", saying(func(f *Facts) bool { return f.RewriteFailed }), "The last rewrite of the append-only file failed on %s.", advice)
	a.flag(Warning, "save-failed", saying(func(f *Facts) bool { return f.SaveFailed }), "The last snapshot failed on %s.", advice+" Then run BGSAVE.")
}

func (a *Assessment) checkMemory() {
	a.flag(Warning, "memory-full", saying(func(f *Facts) bool { return !f.Evicts && f.MaxMemory > 0 && f.Memory > f.MaxMemory/10*9 }),
		"Over 90%% of maxmemory is in use on %s, and writes fail at the limit.", "Raise maxmemory, delete keys, or choose a maxmemory-policy that evicts.")
}

func refusing(_ *Shard, n *Node) bool { return n.Refused && !n.Failed }

// checkRefusals stands in for the checks that would take a node that refuses us for one that is down.
func (a *Assessment) checkRefusals() {
	a.flag(Warning, "refused", refusing, "This user is not let in by %s, so not everything could be checked.",
		"Give every node the same users, passwords and protected-mode.")
	a.flag(Critical, "node-down", func(s *Shard, n *Node) bool { return !n.Up() && !refusing(s, n) }, "Down: %s.", "Restart each.")
}

func (a *Assessment) checkMoves() {
	var halfMoved, moving topology.SlotSet
	for _, move := range a.Moves {
		if move.Kind == KeyByKey {
			halfMoved = append(halfMoved, move.Slots...)
		} else {
			moving = append(moving, move.Slots...)
		}
	}
	if set := topology.NewSlotSet(halfMoved...); len(set) > 0 {
		a.add(Warning, "half-moved", a.movers(KeyByKey),
			fmt.Sprintf("A key-by-key move is open on %s (%s), where commands on several keys may get TRYAGAIN.", Count(set.Len(), "slot"), some(set.Strings())),
			"If no reshard is running, mend it with `valkey-cli --cluster fix "+a.Source+"`.")
	}
	if set := topology.NewSlotSet(moving...); len(set) > 0 {
		a.add(Notice, "moving", a.movers(WholeSlots), "A whole-slot move of "+Count(set.Len(), "slot")+" is under way.",
			"It ends by itself; CLUSTER CANCELSLOTMIGRATIONS on the source stops it.")
	}
}

func (r *Report) movers(kind MoveKind) []*Node {
	involved := map[string]bool{}
	for _, move := range r.Moves {
		if move.Kind == kind {
			involved[move.From], involved[move.To] = true, true
		}
	}
	return r.matching(func(_ *Shard, n *Node) bool { return involved[n.ID] })
}
