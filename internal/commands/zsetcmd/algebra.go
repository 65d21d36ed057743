package zsetcmd

import (
	"bytes"
	"iter"
	"math"
	"slices"

	"shoal/internal/data/set"
	"shoal/internal/data/value"
	"shoal/internal/data/zset"
	"shoal/internal/engine"
)

// source is a sorted set, or a plain one whose scores are all 1.
type source struct {
	size   int
	weight float64
	all    iter.Seq2[[]byte, float64]
	score  func(member []byte) (score float64, found bool)
}

func (s *source) open(c *engine.Call, key []byte) error {
	v, found := c.Keys.Get(key)
	if !found {
		c.Missed(key)
	}
	switch {
	case !found || v.Type == value.SortedSet:
		sorted := zset.Read(v)
		*s = source{sorted.Len(), 1, sorted.All(), func(member []byte) (float64, bool) {
			p := sorted.Find(member)
			return p.Score, p.Found
		}}
	case v.Type == value.Set:
		var plain set.Set
		plain.Open(&v)
		all := func(yield func([]byte, float64) bool) {
			plain.All()(func(member []byte) bool { return yield(member, 1) })
		}
		*s = source{plain.Len(), 1, all, func(member []byte) (float64, bool) { return 1, plain.Has(member) }}
	default:
		return engine.ErrWrongType
	}
	return nil
}

// aggregate is how a member's scores in several sources become one.
type aggregate uint8

const (
	sum aggregate = iota
	lowest
	highest
	// tally is a sum in which every score is 1.
	tally
)

func parseAggregate(c *engine.Call, i int) (aggregate, error) {
	for a, word := range []string{sum: "SUM", lowest: "MIN", highest: "MAX", tally: "COUNT"} {
		if c.Is(i, word) {
			return aggregate(a), nil
		}
	}
	return 0, engine.ErrSyntax
}

func (a aggregate) of(total, score float64) float64 {
	switch {
	case a == sum, a == tally:
		return orZero(total + score)
	case a == lowest && score < total, a == highest && score > total:
		return score
	}
	return total
}

func orZero(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

// weigh rounds its product, so that no processor fuses it with a sum.
func (s *source) weigh(score float64, a aggregate) float64 {
	if a == tally {
		return s.weight
	}
	return float64(s.weight * score)
}

func unite(sources []source, a aggregate) []Entry {
	largest := sources[len(sources)-1].size
	entries, places := make([]Entry, 0, largest), make(map[string]int, largest)
	for _, s := range sources {
		for member, score := range s.all {
			score = orZero(s.weigh(score, a))
			if i, seen := places[string(member)]; seen {
				entries[i].Score = a.of(entries[i].Score, score)
			} else {
				places[string(member)] = len(entries)
				entries = append(entries, Entry{bytes.Clone(member), score})
			}
		}
	}
	return entries
}

func intersect(sources []source, a aggregate) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
	members:
		for member, total := range sources[0].all {
			total = orZero(sources[0].weigh(total, a))
			for _, s := range sources[1:] {
				score, found := s.score(member)
				if !found {
					continue members
				}
				total = a.of(total, s.weigh(score, a))
			}
			if !yield(member, total) {
				return
			}
		}
	}
}

// subtract looks members up in the sources that are larger than the first, and
// reads the others through, so that its time is linear in the input.
func subtract(from source, others []source) (entries []Entry) {
	var larger []source
	excluded := map[string]bool{}
	for _, s := range others {
		if s.size >= from.size {
			larger = append(larger, s)
			continue
		}
		for member := range s.all {
			excluded[string(member)] = true
		}
	}
	for member, score := range from.all {
		has := func(s source) bool {
			_, found := s.score(member)
			return found
		}
		if !excluded[string(member)] && !slices.ContainsFunc(larger, has) {
			entries = append(entries, Entry{bytes.Clone(member), score})
		}
	}
	return entries
}
