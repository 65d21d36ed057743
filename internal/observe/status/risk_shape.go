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
	a.flag(Warning, "shard-in-one-"+unit, serving(func(s *Shard) bool {
		place := placeOf(&s.Master)
		return place != "" && len(s.Replicas) > 0 && !slices.ContainsFunc(s.Replicas, func(n Node) bool { return placeOf(&n) != place })
	}), "Every replica shares its master's "+unit+" in the shard of %s.", "Add a replica in another "+unit+", or swap replicas between shards with CLUSTER REPLICATE.")

	for _, place := range slices.Sorted(maps.Keys(votes)) {
		if voters == 1 || voters-votes[place] > voters/2 {
			continue
		}
		// Of two places, one must have the majority.
		grade, advice := Notice, "Add a node in a third "+unit+"."
		if len(votes) > 2 {
			grade, advice = Warning, "The votes spread by themselves over the nodes that are up. Add or restart nodes in the other "+unit+"s."
		}
		a.add(grade, "voters-in-one-"+unit, a.matching(func(_ *Shard, n *Node) bool { return n.Voter && placeOf(n) == place }),
			fmt.Sprintf("The %s %s has %d of the %d voters, so nothing can fail over if it is lost.", unit, place, votes[place], voters), advice)
	}
}

func (a *Assessment) checkBalance() {
	if a.Unowned.Len() == 0 {
		advice := "Share the slots out with `shoal cluster rebalance " + a.Source + "`."
		if a.Sentinel != "" {
			advice = "Make it a replica with `shoal cluster add-node ADDR " + a.Source + " --replica`."
		}
		a.flag(Notice, "idle-master", func(s *Shard, n *Node) bool { return n == &s.Master && n.Up() && len(s.Slots) == 0 },
			"No slot belongs to %s.", advice)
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
		{"memory", 256 << 20, func(n *Node) int64 { return n.Facts.Memory }},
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
				"Even it out with `shoal cluster rebalance "+a.Source+" --by "+measure.name+"`. The keys of one hash tag stay together.")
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
		"A failover can lose writes that were acknowledged by %s.", "Set cluster-write-ack to sync, unless that is intended.")
	a.flag(Notice, "no-append-only-file", serving(func(s *Shard) bool {
		return !slices.ContainsFunc(slices.Collect(s.Nodes()), func(n *Node) bool { return n.Facts == nil || n.Facts.AppendOnly })
	}), "No node keeps an append-only file in the shard of %s, so restarting them together loses writes.", "Set appendonly to yes, unless this is a cache.")
}

// checkDatabases finds the nodes that would take keys, in a move or a failover, and
// let no client select their database.
func (a *Assessment) checkDatabases() {
	var highest int64
	for _, node := range a.Nodes() {
		if node.Facts != nil {
			for db := range node.Facts.KeysByDatabase {
				highest = max(highest, int64(db))
			}
		}
	}
	a.flag(Warning, "too-few-databases", saying(func(f *Facts) bool { return f.Databases > 0 && f.Databases <= highest }),
		fmt.Sprintf("Database %d holds keys, and clients cannot select it on %%s.", highest),
		"Restart each with the cluster-databases (in a Sentinel group, databases) of the other nodes.")
}
