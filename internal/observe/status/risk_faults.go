package status

import (
	"fmt"
	"slices"
	"strings"

	"shoal/internal/topology"
)

func (a *Assessment) checkSlots() {
	if n := a.Unowned.Len(); n > 0 {
		advice := "Run " + a.fix() + ", which gives each to the master that has its keys, if one has."
		switch {
		case a.Sentinel != "":
			advice = "Run " + send(a.Shards[0].Master.Address, "CLUSTER ADDSLOTSRANGE"+bounds(a.Unowned)) + "."
		case len(a.matching(serving(func(*Shard) bool { return true }))) == 0:
			advice = "Form a cluster with " + tool("create", a.Source, "OTHERS") + ", or join one with " + tool("add-node", a.Source, "MEMBER") + "."
		}
		a.add(Critical, "unowned-slots", nil, fmt.Sprintf("No shard owns %s (%s), so their keys cannot be used.", Count(n, "slot"), some(a.Unowned.Strings())), advice)
	}
}

// bounds writes the first and last slot of each range, each after a space.
func bounds(set topology.SlotSet) string {
	var text strings.Builder
	for _, span := range set {
		fmt.Fprintf(&text, " %d %d", span.First, span.Last)
	}
	return text.String()
}

func (a *Assessment) checkService() {
	advice := "Check that the cluster bus is open between the nodes, and read their logs."
	if !a.hasMajority() || len(a.matching(serving(func(s *Shard) bool { return !s.Master.Up() }))) > 0 {
		advice = "That ends once the above is mended."
	}
	a.flag(Critical, "loading", serving(func(s *Shard) bool { return s.Master.Up() && s.Master.Facts.Loading }),
		"Slots are out of service while their master loads its data: %s.", "Wait; INFO persistence shows the progress.")
	a.flag(Critical, "cluster-down", saying(func(f *Facts) bool { return f.Down && !f.Loading && a.Unowned.Len() == 0 }),
		"Commands on keys get CLUSTERDOWN from %s.", advice)
}

func (a *Assessment) checkAgreement() {
	a.flag(Critical, "split", saying(func(f *Facts) bool { return f.Split }),
		"The cluster has split in two, and both sides may serve the same slots, say %s.",
		"Choose one side, and keep what the other has with "+tool("backup", "OTHER", "DIR")+". On each node of the other, masters first, run "+
			send("HOST:PORT", "FLUSHALL")+" if it is a master, and "+send("HOST:PORT", "CLUSTER RESET")+". Then add it with "+tool("add-node", "HOST:PORT", "KEPT")+".")
	generation := ""
	if _, source := a.Find(a.sourceID); source != nil && source.Facts != nil {
		generation = source.Facts.Generation
	}
	a.flag(Warning, "disagreement", saying(func(f *Facts) bool { return f.Version < a.Version || generation != "" && f.Generation != generation }),
		"An old or different topology may send clients to the wrong node from %s.", "Check that the cluster bus is open between the nodes, and read their logs.")
}

func (s *Shard) isAlone() bool { return len(s.Replicas) == 0 && s.Master.Up() }

// IsShortOfReplicas reports whether a master with slots has no replica, while another has one.
func (r *Report) IsShortOfReplicas() bool {
	return len(r.matching(serving((*Shard).isAlone))) > 0 && slices.ContainsFunc(r.Shards, func(s Shard) bool { return len(s.Replicas) > 0 })
}

func (a *Assessment) checkReplicas() {
	a.flag(Warning, "replica-out-of-sync", func(s *Shard, n *Node) bool { return n != &s.Master && n.Up() && !n.InSync && s.Master.Up() },
		"Not in sync with the master, so unable to take over: %s.", "A new or restarted replica catches up by itself. If this lasts, read its log.")

	grade := Notice // A cluster with no replica at all was built that way.
	if a.IsShortOfReplicas() {
		grade = Warning
	}
	a.flagEach(grade, "no-replica", serving((*Shard).isAlone), "No replica can take over from %s.", "Start a new node for each, and run %s.", a.addReplicaOf)
	a.flag(Warning, "no-in-sync-replica", serving(func(s *Shard) bool { return len(s.Replicas) > 0 && s.Master.Up() && s.successor() == nil }),
		"No replica is in sync with %s, so the latest writes have one copy.", "Do not stop such a master until a replica has caught up.")
}

func (a *Assessment) checkPersistence() {
	const advice, retried = "Free space on the disk, or see the log for another cause.", " The node tries again by itself."
	a.flag(Critical, "append-failed", saying(func(f *Facts) bool { return f.AppendFailed }), "The append-only file cannot be written on %s, so writes fail.", advice+retried)
	a.flagEach(Warning, "rewrite-failed", saying(func(f *Facts) bool { return f.RewriteFailed }),
		"The last rewrite of the append-only file failed on %s.", advice+" Then run %s.", sending("BGREWRITEAOF"))
	a.flag(Warning, "save-failed", saying(func(f *Facts) bool { return f.SaveFailed }), "The last snapshot failed on %s.", advice+retried)
}

func (a *Assessment) checkMemory() {
	full := saying(func(f *Facts) bool {
		return !f.Evicts && f.Tier.Capacity == 0 && f.MaxMemory > 0 && f.Memory > f.MaxMemory/10*9
	})
	var most int64
	nodes := a.matching(full)
	for _, node := range nodes {
		most = max(most, node.Facts.Memory, node.Facts.MaxMemory)
	}
	raise, limit := a.set, most*3/2
	if len(a.matching(saying(func(f *Facts) bool { return max(f.Memory, f.MaxMemory) > limit }))) > 0 {
		raise = setEach // One limit for all would lower that of a larger node.
	}
	a.flag(Warning, "memory-full", full, "Over 90%% of maxmemory is in use on %s, and writes fail at the limit.",
		"Delete keys or, if the hosts have the room, run "+raise(nodes, "maxmemory", fmt.Sprintf("%dmb", limit>>20+1))+
			". For a cache, choose a maxmemory-policy that evicts instead.")
}

func refusing(_ *Shard, n *Node) bool { return n.Refused && !n.Failed }

// checkRefusals stands in for the checks that would take a node that refuses us for one that is down.
func (a *Assessment) checkRefusals() {
	a.flag(Warning, "refused", refusing, "This user is not let in by %s, so not everything could be checked.",
		"If the users of "+a.Source+" are the right ones, give them to all nodes with "+tool("share-users", a.Source)+". Otherwise check protected-mode.")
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
			"If no reshard is running, mend it with "+a.fix()+".")
	}
	if set := topology.NewSlotSet(moving...); len(set) > 0 {
		sources := a.matching(func(_ *Shard, n *Node) bool {
			return slices.ContainsFunc(a.Moves, func(m Move) bool { return m.Kind == WholeSlots && m.From == n.ID })
		})
		a.add(Notice, "moving", a.movers(WholeSlots), "A whole-slot move of "+Count(set.Len(), "slot")+" is under way.",
			"It ends by itself. To stop it, run "+each(sources, sending("CLUSTER CANCELSLOTMIGRATIONS"))+".")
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
