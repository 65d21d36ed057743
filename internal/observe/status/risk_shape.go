package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// checkPlacement looks for what the loss of one host, or one zone, would take with it.
func (a *Assessment) checkPlacement(unit string, placeOf func(*Node) string) {
	votes, voters, nodes := map[string]int{}, 0, 0
	for _, node := range a.Nodes() {
		vote := 0
		if node.Voter {
			vote = 1
		}
		if voters, nodes = voters+vote, nodes+1; placeOf(node) != "" {
			votes[placeOf(node)] += vote
		}
	}
	if len(votes) < 2 {
		if unit == "host" && nodes > 1 {
			a.add(Notice, "one-host", nil, "Every node is on one host, so the cluster does not survive its loss.", "For production, use three hosts or more.")
		}
		return
	}
	a.flagEach(Warning, "shard-in-one-"+unit, serving(func(s *Shard) bool {
		place := placeOf(&s.Master)
		return place != "" && len(s.Replicas) > 0 && !slices.ContainsFunc(s.Replicas, func(n Node) bool { return placeOf(&n) != place })
	}), "Every replica shares its master's "+unit+" in the shard of %s.", "Start a new node in another "+unit+" for each, and run %s.", a.addReplicaOf)

	for _, place := range slices.Sorted(maps.Keys(votes)) {
		if voters == 1 || voters-votes[place] > voters/2 {
			continue
		}
		// Of two places, one must have the majority.
		grade, advice := Notice, "Start a new node in a third "+unit+", and run "+a.addReplica("NEW")+"."
		if len(votes) > 2 {
			grade, advice = Warning, "The votes spread by themselves over the nodes that are up. Start those that are down or, for a new one in another "+unit+", run "+a.addReplica("NEW")+"."
		}
		a.add(grade, "voters-in-one-"+unit, a.matching(func(_ *Shard, n *Node) bool { return n.Voter && placeOf(n) == place }),
			fmt.Sprintf("The %s %s has %d of the %d voters, so nothing can fail over if it is lost.", unit, place, votes[place], voters), advice)
	}
}

func (a *Assessment) checkBalance() {
	// No slot moves while one has no owner, or its master is down.
	if a.Unowned.Len() > 0 || len(a.matching(serving(func(s *Shard) bool { return !s.Master.Up() }))) > 0 {
		return
	}
	idle := func(s *Shard, n *Node) bool { return n == &s.Master && n.Up() && len(s.Slots) == 0 }
	if a.Sentinel != "" {
		a.flagEach(Notice, "idle-master", idle, "No slot belongs to %s.", "Make each a replica with %s.", func(n *Node) string { return a.addReplica(n.Address) })
	} else {
		a.flag(Notice, "idle-master", idle, "No slot belongs to %s.", "Share the slots out with "+tool("rebalance", a.Source)+".")
	}
	masters := a.matching(serving(func(s *Shard) bool { return s.Master.Up() }))
	if len(masters) < 2 {
		return
	}
	// Below the floor, a difference is not worth a move.
	for _, measure := range []struct {
		name  string
		floor int64
		of    func(*Node) int64
	}{
		{"memory", 256 << 20, func(n *Node) int64 { return n.Facts.Data() }},
		{"keys", 100_000, func(n *Node) int64 { return n.Facts.Keys }},
	} {
		var total int64
		for _, master := range masters {
			total += measure.of(master)
		}
		largest := slices.MaxFunc(masters, func(a, b *Node) int { return cmp.Compare(measure.of(a), measure.of(b)) })
		most := measure.of(largest)
		if others := (total - most) / int64(len(masters)-1); most > measure.floor && most > 2*others {
			a.add(Notice, "skewed-"+measure.name, []*Node{largest},
				fmt.Sprintf("%s has %d%% of the %s of %d masters.", largest.Address, 100*most/total, measure.name, len(masters)),
				"Even it out with "+tool("rebalance", a.Source, "--by", measure.name)+". The keys of one hash tag stay together.")
			return
		}
	}
}

func (a *Assessment) checkSettings() {
	releases := map[string][]*Node{}
	for _, node := range a.Nodes() {
		if node.Facts != nil {
			releases[node.Facts.Release] = append(releases[node.Facts.Release], node)
		}
	}
	if len(releases) > 1 {
		var shares []string
		for _, release := range slices.Sorted(maps.Keys(releases)) {
			nodes := releases[release]
			shares = append(shares, release+" on "+Count(len(nodes), "node")+" ("+addresses(nodes)+")")
		}
		a.add(Notice, "mixed-releases", nil, "The nodes run different releases: "+some(shares)+".", "Finish the upgrade, one node at a time. Some safeguards of the newer release wait for that.")
	}
	a.checkDatabases()
	a.flag(Notice, "async", serving(func(s *Shard) bool { return s.Async && len(s.Replicas) > 0 }),
		"A failover can lose writes that were acknowledged by %s.",
		"Unless that is intended, run "+a.set(a.matching(saying(func(f *Facts) bool { return f.Async })), "cluster-write-ack", "sync")+".")
	a.flag(Notice, "no-append-only-file", serving(func(s *Shard) bool {
		return !slices.ContainsFunc(slices.Collect(s.Nodes()), func(n *Node) bool { return n.Facts == nil || n.Facts.AppendOnly })
	}), "No node keeps an append-only file in the shard of %s, so restarting them together loses writes.", a.appendOnlyAdvice())
}

func (r *Report) appendOnlyAdvice() string {
	return "Unless this is a cache, run " + r.set(r.matching(saying(func(f *Facts) bool { return !f.AppendOnly })), "appendonly", "yes") + "."
}

// checkDatabases finds the nodes that would take keys, in a move or a failover, and
// let no client select their database.
func (a *Assessment) checkDatabases() {
	var highest, most int64
	for _, node := range a.Nodes() {
		if node.Facts != nil {
			most = max(most, node.Facts.Databases)
			for db := range node.Facts.KeysByDatabase {
				highest = max(highest, int64(db))
			}
		}
	}
	setting := "cluster-databases"
	if a.Sentinel != "" {
		setting = "databases"
	}
	a.flag(Warning, "too-few-databases", saying(func(f *Facts) bool { return f.Databases > 0 && f.Databases <= highest }),
		fmt.Sprintf("Database %d holds keys, and clients cannot select it on %%s.", highest),
		fmt.Sprintf("Restart each with `--%s %d`.", setting, max(most, highest+1)))
}
