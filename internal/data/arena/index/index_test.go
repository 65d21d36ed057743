package index

import (
	"math/rand/v2"
	"slices"
	"testing"

	"shoal/internal/data/arena"
)

func newHeap(t *testing.T) (*arena.Arena, *arena.Heap) {
	t.Helper()
	a := arena.New(1)
	t.Cleanup(func() { _ = a.Close() })
	return a, a.Heap(0)
}

// Hashes arrive at random, in order (as when one table is copied to another),
// crowded at the end, and mostly equal.
func TestHoldsWhatWasInserted(t *testing.T) {
	const n, top = 20000, 1<<HashBits - 2
	random := rand.New(rand.NewPCG(1, 2))
	for name, hashOf := range map[string]func(i int) Hash{
		"random":     func(int) Hash { return Hash(random.IntN(top)) },
		"ascending":  func(i int) Hash { return Hash(i * (top / n)) },
		"descending": func(i int) Hash { return Hash(top - i*(top/n)) },
		"crowded":    func(int) Hash { return Hash(top - random.IntN(1<<16)) },
		"equal":      func(i int) Hash { return Hash(i % 50 * (top / 50)) },
	} {
		t.Run(name, func(t *testing.T) {
			a, h := newHeap(t)
			var table Table
			var want []Entry
			for i := range n {
				e := entry(hashOf(i), arena.Ref(i+1))
				table.Insert(h, e.Hash(), e.Ref())
				want = append(want, e)
			}
			for len(want) > 0 {
				if got := slices.Sorted(table.All(h)); table.Len() != len(want) || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
					t.Fatalf("holds %d entries and counts %d, want %d", len(got), table.Len(), len(want))
				}
				if e := table.Random(h); !slices.Contains(want, e) {
					t.Fatalf("Random gave %x, which is not in the table", e)
				}
				gone := len(want)/3 + 1
				for _, e := range want[:gone] {
					if !slices.Contains(table.Find(h, e.Hash()), e) {
						t.Fatalf("%x not found", e)
					}
					table.Remove(h, e)
				}
				want = want[gone:]
			}
			if left := a.Usage().Blocks; left != 0 {
				t.Errorf("an empty table keeps %d bytes", left)
			}
		})
	}
}

func TestScanGivesEachLastingEntryOnceThroughResizing(t *testing.T) {
	_, h := newHeap(t)
	random := rand.New(rand.NewPCG(3, 4))
	var table Table
	add := func(r arena.Ref) Entry {
		e := entry(Hash(random.IntN(1<<HashBits-1)), r)
		table.Insert(h, e.Hash(), r)
		return e
	}
	const lasting = 500
	for i := range lasting {
		add(arena.Ref(i))
	}
	var seen [lasting]int
	var passing []Entry
	for cursor, more := Hash(0), true; more; more = cursor != 0 {
		var batch []Entry
		batch, cursor = table.Scan(h, cursor, 100, nil)
		for _, e := range batch {
			if e.Ref() < lasting {
				seen[e.Ref()]++
			}
		}
		for _, e := range passing {
			table.Remove(h, e)
		}
		passing = passing[:0]
		for i := range random.IntN(2) * 8000 {
			passing = append(passing, add(arena.Ref(lasting+i)))
		}
	}
	if i := slices.IndexFunc(seen[:], func(n int) bool { return n != 1 }); i >= 0 {
		t.Errorf("entry %d was seen %d times", i, seen[i])
	}
}
