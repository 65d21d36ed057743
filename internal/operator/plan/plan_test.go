package plan

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEvenMovesOnlyTheSurplus(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for shards := 1; shards <= 12; shards++ {
		var owners Owners
		for slot := range owners {
			owners[slot] = min(random.IntN(shards), random.IntN(shards))
		}
		goal := owners.Even(shards)
		before, _ := owners.counts(shards)
		after, _ := goal.counts(shards)
		if slices.Max(after)-slices.Min(after) > 1 {
			t.Errorf("%v became %v", before, after)
		}
		for _, move := range owners.MovesTo(goal) {
			if after[move.From] >= before[move.From] || after[move.To] <= before[move.To] {
				t.Errorf("from %v to %v, shard %d need not give to shard %d", before, after, move.From, move.To)
			}
		}
	}
}

func TestPlaceSpreadsShardsInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	sites := []Site{{"x", "a"}, {"x", "a"}, {"y", "b"}, {"y", "b"}, {"z", "c"}, {"z", "c"}}
	for range 200 {
		random.Shuffle(len(sites), func(i, j int) { sites[i], sites[j] = sites[j], sites[i] })
		for _, shard := range Place(sites, 3) {
			if sites[shard[0]] == sites[shard[1]] {
				t.Fatalf("with %v, shard %v is on one host", sites, shard)
			}
		}
	}
}
