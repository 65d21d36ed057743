package set

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"shoal/internal/base/ensure"
	"shoal/internal/config"
	"shoal/internal/data/arena"
	"shoal/internal/data/value"
)

var members = rapid.Custom(func(t *rapid.T) string {
	if rapid.IntRange(0, 30).Draw(t, "kind") == 30 {
		return rapid.StringMatching(`[-0a]{0,3}`).Draw(t, "text")
	}
	shift := rapid.SampledFrom([]int{0, 15, 31, 63}).Draw(t, "shift")
	return strconv.FormatInt(rapid.Int64Range(-1, 1).Draw(t, "sign")<<shift+rapid.Int64Range(-1, 1).Draw(t, "offset"), 10)
})

func TestMain(m *testing.M) {
	ensure.SeedProperties()
	m.Run()
}

func expect(t *rapid.T, s *Set, want map[string]bool) {
	var got []string
	for member := range s.All() {
		got = append(got, string(member))
	}
	if slices.Sort(got); s.Len() != len(want) || !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
		t.Fatalf("holds %q, want %v", got, want)
	}
}

// drawSet makes random changes to a set, storing it after each as a key would.
func drawSet(t *rapid.T, heap *value.Heap, limits *config.Encodings) (*Set, map[string]bool) {
	var v value.Value
	want := map[string]bool{}
	for _, member := range rapid.SliceOf(members).Draw(t, "members") {
		var s Set
		s.Open(&v)
		s.Allow(heap, limits)
		had, right := want[member], s.Has([]byte(member)) == want[member]
		if rapid.IntRange(0, 3).Draw(t, "action") == 3 {
			delete(want, member)
			right = right && s.Remove([]byte(member)) == had
		} else {
			want[member] = true
			right = right && s.Add([]byte(member)) != had
		}
		if !right {
			t.Fatalf("wrong about %q", member)
		}
		s.Store(&v)
		v.Bytes = bytes.Clone(v.Bytes)
		s.Release()
	}
	s := new(Set)
	s.Open(&v)
	expect(t, s, want)
	return s, want
}

func TestSetsAndTheirAlgebra(t *testing.T) {
	a := arena.New(1)
	defer a.Close()
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.IntRange(0, 12)
		limits := &config.Encodings{
			SetMaxIntsetEntries: sizes.Draw(t, "integers"), SetMaxListpackEntries: sizes.Draw(t, "strings"), SetMaxListpackValue: 15,
		}
		var sets []*Set
		var first map[string]bool
		holders := map[string]int{}
		for i := range rapid.IntRange(1, 9).Draw(t, "sets") {
			s, model := drawSet(t, a.Heap(0), limits)
			defer s.Discard()
			if sets = append(sets, s); i == 0 {
				first = model
			}
			for member := range model {
				holders[member]++
			}
		}
		check := func(fill func(*Set, []*Set), belongs func(member string) bool) {
			var result Set
			defer result.Discard()
			result.Allow(a.Heap(0), limits)
			fill(&result, slices.Clone(sets))
			want := map[string]bool{}
			for member := range holders {
				if belongs(member) {
					want[member] = true
				}
			}
			expect(t, &result, want)
		}
		check((*Set).AddUnion, func(string) bool { return true })
		check((*Set).AddIntersection, func(member string) bool { return holders[member] == len(sets) })
		check((*Set).AddDifference, func(member string) bool { return first[member] && holders[member] == 1 })
	})
	if left := a.Usage().Blocks; left != 0 {
		t.Errorf("%d bytes leaked", left)
	}
}
