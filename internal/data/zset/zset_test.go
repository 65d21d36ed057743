package zset

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"shoal/internal/data/arena"
	"shoal/internal/data/value"
)

type model map[string]float64

func (m model) ordered() []string {
	return slices.SortedFunc(maps.Keys(m), func(a, b string) int { return cmp.Or(cmp.Compare(m[a], m[b]), cmp.Compare(a, b)) })
}

func (m model) check(t *testing.T, s *Set, random *rand.Rand) {
	t.Helper()
	want := m.ordered()
	if s.Len() != len(want) {
		t.Fatalf("%d members, want %d", s.Len(), len(want))
	}
	for rank, member := range want {
		p := s.Find([]byte(member))
		if !p.Found || p.Score != m[member] || s.Rank(p) != rank {
			t.Fatalf("%q is %+v, want score %v and rank %d", member, p, m[member], rank)
		}
		if (rank == 0 || m[want[rank-1]] != p.Score) && s.Below(Before(p.Score)) != rank {
			t.Fatalf("wrong count below %v", p.Score)
		}
	}
	start := random.IntN(len(want) + 1)
	want = want[start : start+random.IntN(len(want)-start+1)]
	for _, reversed := range []bool{false, true} {
		var got []string
		for member := range s.Range(start, len(want), reversed) {
			got = append(got, string(member))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("wrong range from %d, reversed: %v", start, reversed)
		}
		slices.Reverse(want)
	}
}

func TestAgainstModel(t *testing.T) {
	for seed, size := range []int{5, 100, 300, 5000, 5000, 5000} {
		random, memory := rand.New(rand.NewPCG(uint64(seed), 0)), arena.New(1)
		s, m := Edit(value.Value{}, memory.Heap(0), Limits{128, 1000}), model{}
		for range 20 {
			trend := float64(random.IntN(3) - 1) // scores that fall, scatter or rise
			for i := range random.IntN(2 * size) {
				n := random.IntN(size)
				member := []string{"", "m", strings.Repeat("x", 200)}[n%3] + fmt.Sprint(n)
				if _, had := m[member]; random.IntN(4) == 0 {
					if delete(m, member); s.Remove([]byte(member)) != had {
						t.Fatalf("wrong result for removing %q", member)
					}
					continue
				}
				m[member] = float64(random.IntN(50))/10 + trend*float64(10*i)
				s.Put(s.Find([]byte(member)), []byte(member), m[member])
			}
			m.check(t, &s, random)
			if start := random.IntN(len(m)+1) * random.IntN(2); start < len(m) {
				n := min(1+random.IntN(size), len(m)-start)
				for _, member := range m.ordered()[start : start+n] {
					delete(m, member)
				}
				s.RemoveRange(start, n)
			}
			if original := s.large; original != nil {
				memory.Compact(0, func() {
					for cursor := original.Compact(0); cursor != 0; cursor = original.Compact(cursor) {
					}
				})
				copied := Read(value.Value{Object: original.Clone()})
				m.check(t, &copied, random)
				copied.large.Free()
			}
			m.check(t, &s, random)
		}
		if s.large != nil {
			s.large.Free()
		}
		if leaked := memory.Usage().Blocks; leaked != 0 {
			t.Errorf("%d bytes leaked", leaked)
		}
		_ = memory.Close()
	}
}
