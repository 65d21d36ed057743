package plan

import (
	"cmp"
	"slices"

	"shoal/slots"
)

// Nobody owns a slot that is unassigned. No plan moves such a slot.
const Nobody = -1

// Owners gives the index of each slot's shard.
type Owners [slots.Count]int

// Move hands slots, in rising order, from one shard to another.
type Move struct {
	From, To int
	Slots    []slots.Slot
}

// MovesTo lists the moves that lead to other owners, one for each pair of shards.
func (o *Owners) MovesTo(goal *Owners) []Move {
	var moves []Move
	index := map[[2]int]int{}
	for slot, from := range o {
		pair := [2]int{from, goal[slot]}
		if from == goal[slot] {
			continue
		}
		if _, known := index[pair]; !known {
			index[pair] = len(moves)
			moves = append(moves, Move{From: from, To: goal[slot]})
		}
		move := &moves[index[pair]]
		move.Slots = append(move.Slots, slots.Slot(slot))
	}
	return moves
}

func (o *Owners) counts(shards int) (counts []int, total int) {
	counts = make([]int, shards)
	for _, owner := range o {
		if owner != Nobody {
			counts[owner]++
			total++
		}
	}
	return counts, total
}

// Even gives every shard the same number of slots, within one, and moves as few
// as that takes.
func (o *Owners) Even(shards int) *Owners {
	all := make([]int, shards)
	for i := range all {
		all[i] = i
	}
	return o.Spread(shards, all)
}

// Spread is Even for some of the shards, which get the slots of the others too.
func (o *Owners) Spread(shards int, among []int) *Owners {
	have, total := o.counts(shards)
	want := make([]int, shards)
	order := slices.DeleteFunc(largestFirst(have), func(shard int) bool { return !slices.Contains(among, shard) })
	for rank, shard := range order {
		want[shard] = total/len(among) + count(rank < total%len(among))
	}
	return o.reach(want)
}

// Fill gives one shard its share of the slots, from those that have most. Other
// shards without slots have no share.
func (o *Owners) Fill(shards, newcomer int) *Owners {
	want, total := o.counts(shards)
	sharers := 1
	for shard, n := range want {
		sharers += count(n > 0 && shard != newcomer)
	}
	for want[newcomer] < total/sharers {
		want[slices.Index(want, slices.Max(want))]--
		want[newcomer]++
	}
	return o.reach(want)
}

// Drain deals a shard's slots to those among the receivers that have fewest.
func (o *Owners) Drain(shards, leaver int, receivers []int) *Owners {
	want, _ := o.counts(shards)
	for ; want[leaver] > 0; want[leaver]-- {
		want[slices.MinFunc(receivers, func(a, b int) int { return cmp.Compare(want[a], want[b]) })]++
	}
	return o.reach(want)
}

// reach moves slots from the shards that have more than they want to those that
// have less. Ranges grow at their ends where they can, so that they stay few.
func (o *Owners) reach(want []int) *Owners {
	goal := *o
	have, _ := o.counts(len(want))
	offer := func(slot, to int) {
		if from := goal[slot]; from != Nobody && to != Nobody && have[from] > want[from] && have[to] < want[to] {
			have[from]--
			have[to]++
			goal[slot] = to
		}
	}
	for slot := slots.Count - 2; slot >= 0; slot-- {
		offer(slot, goal[slot+1])
	}
	for slot := 1; slot < slots.Count; slot++ {
		offer(slot, goal[slot-1])
	}
	for to := range want {
		for slot := slots.Count - 1; slot >= 0 && have[to] < want[to]; slot-- {
			offer(slot, to)
		}
	}
	return &goal
}

// largestFirst returns the indexes of values, by falling value.
func largestFirst[T cmp.Ordered](values []T) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
	return order
}

// Batches cuts slots into runs of at most mostSlots, and of at most mostWeight
// unless one slot alone weighs more.
func Batches(all []slots.Slot, weights *Weights, mostSlots int, mostWeight int64) [][]slots.Slot {
	var batches [][]slots.Slot
	for len(all) > 0 {
		n, weight := 1, weights[all[0]]
		for ; n < min(len(all), mostSlots) && weight+weights[all[n]] <= mostWeight; n++ {
			weight += weights[all[n]]
		}
		batches, all = append(batches, all[:n]), all[n:]
	}
	return batches
}
