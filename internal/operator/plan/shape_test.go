package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"shoal/slots"
)

// take applies a step as a cluster would, and returns why that would refuse it, or why it is unsafe.
func (l *Layout) take(step Step, size int) error {
	n := &l.Nodes[step.Node]
	alone := func(n *Node) { n.Shard, n.Master, l.Slots = len(l.Slots), true, append(l.Slots, 0) }
	switch step.Action {
	case Join:
		for _, node := range step.Nodes {
			l.Nodes[node].Member = true
		}
	case Follow, Remove:
		if !n.Member || n.Master && (l.Slots[n.Shard] > 0 || len(l.members(n.Shard)) > 1) {
			return fmt.Errorf("%+v is outside, or has slots or replicas", *n)
		}
		if !n.Wanted && l.Slots[n.Shard] > 0 && len(l.wantedIn(n.Shard)) < size {
			return fmt.Errorf("%+v goes before its place is taken", *n)
		}
		if n.Shard, n.Master = l.Nodes[step.Peer].Shard, false; step.Action == Remove {
			n.Member = false
			alone(n)
		} else if !l.Nodes[step.Peer].Member {
			return fmt.Errorf("%d is outside", step.Peer)
		}
	case Promote:
		l.Nodes[l.members(n.Shard)[0]].Master = false
		n.Master = true
	case Spread:
		clear(l.Slots)
		for i, node := range step.Nodes {
			share := Share(i, len(step.Nodes))
			l.Slots[l.Nodes[node].Shard], l.Unowned = int(share.Last-share.First)+1, 0
		}
	}
	return nil
}

// seen is the layout without the nodes that have left for good.
func (l Layout) seen() Layout {
	l.Nodes = slices.DeleteFunc(slices.Clone(l.Nodes), func(n Node) bool { return !n.Member && !n.Wanted })
	return l
}

func randomLayout(random *rand.Rand, wanted int) Layout {
	l := Layout{Unowned: slots.Count}
	for i := range wanted + random.IntN(5) {
		n := Node{Wanted: i < wanted, Member: i >= wanted || random.IntN(4) > 0, Up: true, InSync: random.IntN(4) > 0}
		n.Site = Site{Zone: fmt.Sprint(random.IntN(3)), Host: fmt.Sprint(random.IntN(8))}
		if masters := l.matching(func(n Node) bool { return n.Member }); n.Member && len(masters) > 0 && random.IntN(2) == 0 {
			n.Shard = l.Nodes[masters[random.IntN(len(masters))]].Shard
		} else {
			share := random.IntN(l.Unowned+1) * count(n.Member && random.IntN(4) > 0)
			n.Shard, n.Master, l.Slots, l.Unowned = len(l.Slots), true, append(l.Slots, share), l.Unowned-share
		}
		l.Nodes = append(l.Nodes, n)
	}
	return l
}

func TestAnyLayoutReachesTheShapeHoweverOftenItIsInterrupted(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		shards, size := 1+random.IntN(5), 1+random.IntN(3)
		l := randomLayout(random, shards*size)
		for run := 0; ; run++ {
			l = l.seen()
			steps := l.Reshape(shards)
			if len(steps) == 0 {
				break
			}
			if run > 20*len(l.Nodes) || seed%2 == 0 && run > 0 {
				t.Fatalf("seed %d: run %d still has %v", seed, run, steps)
			}
			if seed%2 == 1 {
				steps = steps[:min(len(steps), 1+random.IntN(3))]
			}
			for _, step := range steps {
				if err := l.take(step, size); err != nil {
					t.Fatalf("seed %d, %+v: %v", seed, step, err)
				}
			}
		}
		for _, n := range l.Nodes {
			if share := l.Slots[n.Shard]; !n.Wanted || !n.Member || len(l.members(n.Shard)) != size || share != slots.Count/shards && share != slots.Count/shards+1 {
				t.Fatalf("seed %d: %d shards of %d ended as %+v", seed, shards, size, l)
			}
		}
	}
}

// pairs returns shards of a master and a replica, and then nodes outside, in zones.
func pairs(shards int, zones ...string) Layout {
	var l Layout
	for i, zone := range zones {
		n := Node{Site: Site{Zone: zone}, Wanted: true, Up: true, InSync: true, Member: i < 2*shards, Shard: len(l.Slots) - 1}
		if i%2 == 0 || !n.Member {
			n.Shard, n.Master, l.Slots = n.Shard+1, true, append(l.Slots, slots.Count/shards*count(n.Member))
		}
		l.Nodes = append(l.Nodes, n)
	}
	return l
}

func TestStepsAreFew(t *testing.T) {
	replaced := pairs(2, "a", "b", "b", "a", "b")
	replaced.Nodes[1].Wanted, replaced.Nodes[1].Up = false, false
	strict := pairs(2, "a", "a", "b", "b")
	strict.MinReplicas = 1
	for name, c := range map[string]struct {
		got, want []Step
	}{
		"in shape":   {pairs(2, "a", "b", "b", "a").Reshape(2), nil},
		"two zones":  {pairs(2, "a", "a", "b", "b").Reshape(2), []Step{{Action: Follow, Node: 3}, {Action: Follow, Node: 1, Peer: 2}}},
		"no spare":   {strict.Reshape(2), nil},
		"growth":     {pairs(1, "a", "b", "a", "b").Reshape(2), []Step{{Nodes: []int{2, 3}}, {Action: Follow, Node: 2, Peer: 3}, {Action: Spread, Nodes: []int{0, 3}}}},
		"a new node": {replaced.Reshape(2), []Step{{Nodes: []int{4}}, {Action: Follow, Node: 4}, {Action: Remove, Node: 1}}},
		"a repair":   {replaced.Repair(2), []Step{{Nodes: []int{4}}, {Action: Follow, Node: 4}}},
		"no repair":  {pairs(2, "a", "b", "b", "a", "b").Repair(2), nil},
	} {
		if fmt.Sprint(c.got) != fmt.Sprint(c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}
