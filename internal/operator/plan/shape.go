package plan

import (
	"cmp"
	"slices"
)

// Node is a member of a cluster, or a node that is to join it.
type Node struct {
	Site
	// Shard indexes Layout.Slots. A node that has yet to join is the master of one without slots.
	Shard          int
	Master, Member bool
	// Wanted nodes make up the shape. The others are to leave.
	Wanted     bool
	Up, InSync bool
}

// Layout is a cluster as it stands. Steps name its nodes by their indexes.
type Layout struct {
	Nodes []Node
	// Slots counts those of each shard, and Unowned the rest.
	Slots   []int
	Unowned int
	// MinReplicas is how many a master needs to take writes.
	MinReplicas int
}

// Action is what a step does.
type Action uint8

// The actions.
const (
	// Join brings Nodes into the cluster, as masters without slots.
	Join Action = iota
	// Follow makes Node a replica in the shard of Peer.
	Follow
	// Spread evens out all slots over the shards of Nodes.
	Spread
	// Promote has the master of its shard hand over to Node.
	Promote
	// Remove takes Node out of the cluster.
	Remove
)

// Step is one change on the way to a shape.
type Step struct {
	Action     Action
	Node, Peer int
	Nodes      []int
}

// Reshape returns the steps that leave the wanted nodes in so many shards of one size, with
// even shares of the slots. They must divide evenly, and be up, as must each master with slots.
// A node leaves the cluster only once its place has been taken.
func (l Layout) Reshape(shards int) []Step {
	r := reshaping{Layout: l, size: len(l.matching(func(n Node) bool { return n.Wanted })) / shards}
	r.Nodes, r.Slots = slices.Clone(l.Nodes), slices.Clone(l.Slots)
	kept := r.keep(shards)
	r.group(kept, shards)

	if outside := r.matching(func(n Node) bool { return !n.Member }); len(outside) > 0 {
		r.steps = append(r.steps, Step{Action: Join, Nodes: outside})
	}
	// A new shard has its replicas before its slots. Otherwise those that serve keep theirs meanwhile.
	grows := slices.ContainsFunc(r.leaders, func(leader int) bool { return r.Slots[r.Nodes[leader].Shard] == 0 || !r.Nodes[leader].Master })
	r.regroup(grows)
	r.spread()
	r.regroup(true)
	for i, group := range r.groups {
		if leader := r.leaders[i]; leader != group[0] {
			r.steps = append(r.steps, Step{Action: Promote, Node: group[0]})
			r.Nodes[leader].Master = false
		}
	}
	r.remove(func(n Node) bool { return !n.Master })
	r.remove(func(Node) bool { return true })
	return r.steps
}

// Repair returns the steps that are safe while some nodes are missing: each wanted
// node that is idle becomes a replica in a shard with fewer than size nodes up.
func (l Layout) Repair(size int) (steps []Step) {
	var masters []int
	var sites [][]Site
	for _, master := range l.matching(func(n Node) bool { return n.Master && n.Up && l.Slots[n.Shard] > 0 }) {
		var live []Site
		for _, node := range l.members(l.Nodes[master].Shard) {
			if l.Nodes[node].Up {
				live = append(live, l.Nodes[node].Site)
			}
		}
		if len(live) < size {
			masters, sites = append(masters, master), append(sites, live)
		}
	}
	for _, node := range l.matching(func(n Node) bool { return n.Wanted && n.Up && l.Slots[n.Shard] == 0 }) {
		if len(masters) == 0 || len(l.members(l.Nodes[node].Shard)) > 1 {
			continue
		}
		if !l.Nodes[node].Member {
			steps = append(steps, Step{Action: Join, Nodes: []int{node}})
		}
		i := Neediest(sites, l.Nodes[node].Site)
		steps = append(steps, Step{Action: Follow, Node: node, Peer: masters[i]})
		if sites[i] = append(sites[i], l.Nodes[node].Site); len(sites[i]) == size {
			masters, sites = slices.Delete(masters, i, i+1), slices.Delete(sites, i, i+1)
		}
	}
	return steps
}

func (l Layout) matching(is func(Node) bool) (nodes []int) {
	for i, n := range l.Nodes {
		if n.Shard != Nobody && is(n) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// members returns the nodes of a shard: its master, then those in sync, then the rest.
func (l Layout) members(shard int) []int {
	nodes := l.matching(func(n Node) bool { return n.Shard == shard })
	rank := func(node int) int { return 2*count(l.Nodes[node].Master) + count(l.Nodes[node].InSync) }
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Compare(rank(b), rank(a)) })
	return nodes
}

func (l Layout) wantedIn(shard int) []int {
	return slices.DeleteFunc(l.members(shard), func(node int) bool { return !l.Nodes[node].Wanted })
}

// reshaping is a layout that follows the steps planned so far. A node that has left has no shard.
type reshaping struct {
	Layout
	size int
	// groups has the nodes of each shard to be, its master first. leaders has the node that the
	// others follow: the present master of a shard that is kept, and the first of a new one.
	groups  [][]int
	leaders []int
	steps   []Step
}

// keep chooses the shards that stay, which are those that need least copying. Each step
// favours them further, so a run that was cut short is not undone by the next.
func (r *reshaping) keep(most int) (kept []int) {
	merits := make([][]int, len(r.Slots))
	for shard, slots := range r.Slots {
		wanted := r.wantedIn(shard)
		if slots > 0 || len(wanted) > 1 && r.Nodes[wanted[0]].Master {
			kept, merits[shard] = append(kept, shard), []int{count(slots > 0), min(len(wanted), r.size), slots}
		}
	}
	slices.SortStableFunc(kept, func(a, b int) int { return slices.Compare(merits[b], merits[a]) })
	kept = kept[:min(len(kept), most)]
	slices.Sort(kept)
	return kept
}

// group fills groups and leaders. A node changes its shard only if that has too many,
// or if it leaves the shards less exposed.
func (r *reshaping) group(kept []int, shards int) {
	p := placement{homes: map[int]int{}, pinned: map[int]bool{}}
	for _, n := range r.Nodes {
		p.sites = append(p.sites, n.Site)
	}
	r.groups = make([][]int, shards)
	for i, shard := range kept {
		r.leaders = append(r.leaders, r.members(shard)[0])
		for rank, node := range r.wantedIn(shard) {
			if p.homes[node] = i; rank < r.size {
				r.groups[i], p.pinned[node] = append(r.groups[i], node), true
			}
		}
	}
	// An idle master can head a new shard as it is, where a replica must first leave the cluster.
	idle := func(node int) bool { _, placed := p.homes[node]; return !placed && r.Nodes[node].Master }
	idleFirst := func(a, b int) int { return count(idle(b)) - count(idle(a)) }
	free := slices.DeleteFunc(r.matching(func(n Node) bool { return n.Wanted }), func(node int) bool { return p.pinned[node] })
	slices.SortStableFunc(free, idleFirst)
	for rank := range r.size {
		for i := range r.groups {
			if len(r.groups[i]) == rank {
				r.groups[i], free = append(r.groups[i], free[0]), free[1:]
			}
		}
	}
	p.improve(r.groups)
	if r.size-1 > r.MinReplicas { // A shard that swaps a replica is one short meanwhile.
		for _, group := range r.groups {
			for _, node := range group[1:] {
				delete(p.pinned, node)
			}
		}
		p.improve(r.groups)
	}

	for _, group := range r.groups[len(kept):] {
		slices.SortStableFunc(group, idleFirst)
	}
	spreadMasters(p.sites, r.groups, func(group, node int) bool { return group >= len(kept) && idle(node) })
	for _, group := range r.groups[len(kept):] {
		r.leaders = append(r.leaders, group[0])
	}
}

// regroup moves nodes to their groups: first the idle ones, and with serving also replicas
// of shards with slots. The largest shard gives first, so that none is short for long.
func (r *reshaping) regroup(serving bool) {
	// They would go along with their master.
	r.remove(func(n Node) bool { return !n.Master && r.Slots[n.Shard] == 0 })
	for {
		next, to, most := Nobody, 0, 0
		for i, group := range r.groups {
			for _, node := range group {
				if ease := r.ease(node, r.leaders[i], serving); ease > most {
					next, to, most = node, r.leaders[i], ease
				}
			}
		}
		switch next {
		case Nobody:
			return
		case to:
			r.steps = append(r.steps, Step{Action: Remove, Node: next}, Step{Action: Join, Nodes: []int{next}})
			r.Nodes[next].Shard, r.Nodes[next].Master, r.Slots = len(r.Slots), true, append(r.Slots, 0)
		default:
			r.steps = append(r.steps, Step{Action: Follow, Node: next, Peer: to})
			r.Nodes[next].Shard, r.Nodes[next].Master = r.Nodes[to].Shard, false
		}
	}
}

// ease says how well a node's shard can spare it. It is 0 if the node is where it belongs, or must wait.
func (r *reshaping) ease(node, leader int, serving bool) int {
	n, l := r.Nodes[node], r.Nodes[leader]
	switch {
	case l.Master && n.Shard == l.Shard, !l.Master && node != leader:
		return 0
	case n.Master:
		return len(r.Nodes) * count(r.Slots[n.Shard] == 0 && len(r.members(n.Shard)) == 1)
	case r.Slots[n.Shard] == 0:
		return len(r.Nodes)
	}
	return len(r.members(n.Shard)) * count(serving)
}

func (r *reshaping) spread() {
	shares, rest := make([]int, len(r.leaders)), r.Unowned
	for _, slots := range r.Slots {
		rest += slots
	}
	for i, leader := range r.leaders {
		shares[i] = r.Slots[r.Nodes[leader].Shard]
		rest -= shares[i]
	}
	if rest > 0 || slices.Max(shares)-slices.Min(shares) > 1 {
		r.steps = append(r.steps, Step{Action: Spread, Nodes: r.leaders})
	}
	clear(r.Slots)
	for _, leader := range r.leaders {
		r.Slots[r.Nodes[leader].Shard] = 1 // from here on it only matters that it has some
	}
}

func (r *reshaping) remove(is func(Node) bool) {
	for _, node := range r.matching(func(n Node) bool { return !n.Wanted && is(n) }) {
		r.steps = append(r.steps, Step{Action: Remove, Node: node})
		r.Nodes[node].Shard = Nobody
	}
}
