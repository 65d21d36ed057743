package plan

import "shoal/slots"

// Weights gives each slot's keys, or its bytes.
type Weights [slots.Count]int64

// tolerancePercent is the difference between two shards, as a part of the mean,
// that is not worth a move.
const tolerancePercent = 2

// Level evens out the weight of the shards. It ends when each is within the
// tolerance of the lightest, or has no slot whose move would bring the two closer.
func (o *Owners) Level(shards int, weights *Weights) *Owners {
	s := scales{owners: *o, weights: weights, loads: make([]int64, shards)}
	var total int64
	for slot, owner := range o {
		if owner != Nobody {
			s.loads[owner] += weights[slot]
			total += weights[slot]
		}
	}
	// Each step lowers the sum of the squares of the loads, so the steps end.
	for s.step(total) {
	}
	return &s.owners
}

type scales struct {
	owners  Owners
	weights *Weights
	loads   []int64
}

// step moves weight to the lightest shard, from the heaviest that can give any.
func (s *scales) step(total int64) bool {
	order := largestFirst(s.loads)
	to, tolerance := order[len(order)-1], total/int64(len(order))*tolerancePercent/100
	for rank, from := range order {
		if s.loads[from]-s.loads[to] <= tolerance {
			break
		}
		// The heavier shards can give nothing, so the rest share what is left.
		mean := total / int64(len(order)-rank)
		if s.moveRun(from, to, min(s.loads[from]-mean, mean-s.loads[to])) || s.moveOne(from, to) {
			return true
		}
		total -= s.loads[from]
	}
	return false
}

// moveRun moves the highest slots that fit into a budget. Empty slots among
// them go too, which costs nothing and keeps the ranges whole.
func (s *scales) moveRun(from, to int, budget int64) (moved bool) {
	var empty []int
	for slot := slots.Count - 1; slot >= 0 && budget > 0; slot-- {
		switch weight := s.weights[slot]; {
		case s.owners[slot] != from || weight > budget:
			empty = empty[:0]
		case weight == 0:
			empty = append(empty, slot)
		default:
			for _, taken := range append(empty, slot) {
				s.move(taken, to)
			}
			empty, budget, moved = empty[:0], budget-weight, true
		}
	}
	return moved
}

// moveOne moves the slot that leaves two shards closest, if any brings them closer.
func (s *scales) moveOne(from, to int) bool {
	gap := s.loads[from] - s.loads[to]
	best, least := Nobody, gap
	for slot, weight := range s.weights {
		if left := max(gap-2*weight, 2*weight-gap); s.owners[slot] == from && left < least {
			best, least = slot, left
		}
	}
	if best != Nobody {
		s.move(best, to)
	}
	return best != Nobody
}

func (s *scales) move(slot, to int) {
	s.loads[s.owners[slot]] -= s.weights[slot]
	s.loads[to] += s.weights[slot]
	s.owners[slot] = to
}
