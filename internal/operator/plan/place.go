// Package plan decides where nodes and slots go. It is pure, and imports only
// slots.
package plan

import (
	"math"
	"slices"

	"shoal/slots"
)

// Site is where a node runs. Nodes without a zone share the zone "".
type Site struct{ Zone, Host string }

// Share returns the slots of one shard of a new cluster, as
// "redis-cli --cluster create" deals them.
func Share(shard, shards int) slots.Range {
	boundary := func(i int) int { return int(math.Round(float64(i*slots.Count) / float64(shards))) }
	return slots.Range{First: slots.Slot(boundary(shard)), Last: slots.Slot(boundary(shard+1) - 1)}
}

// Place groups nodes into shards, and returns the indexes of each shard's
// nodes, its master first. As few shards as possible lie on one host or in one
// zone. Where sites make no difference, the first nodes are the masters.
func Place(sites []Site, shards int) [][]int {
	groups := make([][]int, shards)
	for node := range sites {
		groups[node%shards] = append(groups[node%shards], node)
	}
	placement{sites: sites}.improve(groups)
	spreadMasters(sites, groups, func(int, int) bool { return true })
	return groups
}

// placement says where nodes run, which group each is in now, if any, and which may not be moved.
type placement struct {
	sites  []Site
	homes  map[int]int
	pinned map[int]bool
}

func (p placement) improve(groups [][]int) {
	for improved := true; improved; {
		improved = false
		for i := range groups {
			for j := range i {
				improved = p.trade(groups, i, j) || improved
			}
		}
	}
}

// trade swaps nodes between two groups wherever that leaves them less exposed, or as exposed with more nodes at home.
func (p placement) trade(groups [][]int, first, second int) (traded bool) {
	a, b := groups[first], groups[second]
	cost := func() []int {
		exposed := exposure(p.sites, a, b)
		return append(exposed[:], -p.atHome(a, first)-p.atHome(b, second))
	}
	least := cost()
	for i := range slices.Backward(a) {
		for j := range slices.Backward(b) {
			if p.pinned[a[i]] || p.pinned[b[j]] {
				continue
			}
			a[i], b[j] = b[j], a[i]
			if now := cost(); slices.Compare(now, least) < 0 {
				least, traded = now, true
			} else {
				a[i], b[j] = b[j], a[i]
			}
		}
	}
	return traded
}

func (p placement) atHome(nodes []int, group int) (n int) {
	for _, node := range nodes {
		home, placed := p.homes[node]
		n += count(placed && home == group)
	}
	return n
}

// exposure counts, worst first: the shards on one host, those in one zone, the
// pairs of a shard's nodes that share a host, and those that share a zone.
func exposure(sites []Site, groups ...[]int) (counts [4]int) {
	for _, group := range groups {
		pairs, onHost, inZone := 0, 0, 0
		for i, a := range group {
			for _, b := range group[:i] {
				pairs++
				onHost += count(sites[a].Host == sites[b].Host)
				inZone += count(sites[a].Zone == sites[b].Zone)
			}
		}
		counts[0] += count(onHost == pairs)
		counts[1] += count(inZone == pairs)
		counts[2] += onHost
		counts[3] += inZone
	}
	return counts
}

// spreadMasters leads each shard from the zone, and then the host, that has the
// fewest other masters.
func spreadMasters(sites []Site, groups [][]int, mayLead func(group, node int) bool) {
	inZone, onHost := map[string]int{}, map[string]int{}
	tally := func(node, change int) {
		inZone[sites[node].Zone] += change
		onHost[sites[node].Host] += change
	}
	crowd := func(node int) []int { return []int{inZone[sites[node].Zone], onHost[sites[node].Host]} }
	for _, group := range groups {
		tally(group[0], 1)
	}
	for improved := true; improved; {
		improved = false
		for g, group := range groups {
			tally(group[0], -1)
			for i := range group {
				if mayLead(g, group[i]) && slices.Compare(crowd(group[i]), crowd(group[0])) < 0 {
					group[0], group[i], improved = group[i], group[0], true
				}
			}
			tally(group[0], 1)
		}
	}
}

// Neediest returns the shard that gains most from a new replica, given the sites
// of each shard's live nodes: one with no replica, then one that it takes off a
// single host, then the smallest, and among equals one that it takes out of a
// single zone or has least in common with.
func Neediest(shards [][]Site, replica Site) int {
	best, least := -1, []int(nil)
	for i, shard := range shards {
		onHost, inZone, oneHost, oneZone := 0, 0, true, true
		for _, site := range shard {
			onHost += count(site.Host == replica.Host)
			inZone += count(site.Zone == replica.Zone)
			oneHost = oneHost && site.Host == shard[0].Host
			oneZone = oneZone && site.Zone == shard[0].Zone
		}
		cost := []int{count(len(shard) > 1), count(!oneHost || onHost > 0), len(shard), count(!oneZone || inZone > 0), onHost, inZone}
		if best < 0 || slices.Compare(cost, least) < 0 {
			best, least = i, cost
		}
	}
	return best
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
