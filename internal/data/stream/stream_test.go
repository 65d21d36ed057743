package stream

import (
	"bytes"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"shoal/internal/data/arena"
)

type plainEntry struct {
	ID    ID
	Pairs [][]byte
}

func plain(entries iter.Seq[Entry]) (all []plainEntry) {
	for e := range entries {
		p := plainEntry{ID: e.ID}
		for range e.Fields {
			name, text := e.NextField()
			p.Pairs = append(p.Pairs, name, text)
		}
		all = append(all, p)
	}
	return all
}

func same(a, b plainEntry) bool {
	return a.ID == b.ID && slices.EqualFunc(a.Pairs, b.Pairs, bytes.Equal)
}

func TestAgainstModel(t *testing.T) {
	for seed, limits := range []NodeLimits{{4096, 100}, {0, 3}, {150, 0}, {0, 0}} {
		memory, dice := arena.New(1), rand.New(rand.NewPCG(uint64(seed), 1))
		s := New(memory.Heap(0))
		var model []plainEntry
		near := func() ID { return ID{s.LastID.Millis - dice.Uint64N(min(s.LastID.Millis, 200)+1), dice.Uint64N(2)} }
		for step := range 2000 {
			switch before := len(model); dice.IntN(40) {
			case 0:
				trim := Trim{MaxLen: dice.IntN(400), WholeNodes: dice.IntN(2) == 0}
				if dice.IntN(2) == 0 {
					trim.MaxLen, trim.MinID = math.MaxInt, near()
				}
				unwanted := max(before-trim.MaxLen, len(slices.DeleteFunc(slices.Clone(model), func(e plainEntry) bool { return !e.ID.Less(trim.MinID) })))
				removed := s.Trim(trim)
				if removed > unwanted || removed < unwanted && !trim.WholeNodes {
					t.Fatalf("seed %d, step %d: %+v removed %d of %d", seed, step, trim, removed, unwanted)
				}
				model = model[removed:]
			case 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12:
				id := near()
				model = slices.DeleteFunc(model, func(e plainEntry) bool { return e.ID == id })
				if found := s.Delete(id); found != (len(model) < before) {
					t.Fatalf("seed %d, step %d: deleting %v gave %v", seed, step, id, found)
				}
			case 13:
				old := s
				s = old.Clone().(*Stream) //nolint:forcetypeassert // the clone of a stream
				old.Free()
				memory.Compact(0, func() { s.Compact(0) })
			default:
				e := plainEntry{ID: []ID{s.LastID.Next(), {Millis: s.LastID.Millis + 1}}[dice.IntN(2)]}
				for range 1 + dice.IntN(2) {
					e.Pairs = append(e.Pairs, []byte("fg")[:dice.IntN(3)], bytes.Repeat([]byte{byte(step)}, dice.IntN(1+dice.IntN(300))))
				}
				s.Add(e.ID, e.Pairs, limits)
				model = append(model, e)
			}
			low, high := near(), near()
			want := slices.DeleteFunc(slices.Clone(model), func(e plainEntry) bool { return e.ID.Less(low) || high.Less(e.ID) })
			backward := plain(s.Backward(low, high))
			slices.Reverse(backward)
			if s.Len() != len(model) || !slices.EqualFunc(plain(s.Range(low, high)), want, same) || !slices.EqualFunc(backward, want, same) {
				t.Fatalf("seed %d, step %d: the entries from %v to %v differ from the model's", seed, step, low, high)
			}
		}
		if s.Free(); memory.Usage().Blocks != 0 || s.owned != 0 {
			t.Errorf("seed %d: %d bytes leaked, and %d are still counted", seed, memory.Usage().Blocks, s.owned)
		}
		_ = memory.Close()
	}
}

func TestClonedGroupsShareNothing(t *testing.T) {
	s := New(nil)
	empty := s.Size()
	g := s.AddGroup("g", ID{2, 0}, 2)
	a, b := g.AddConsumer("a", 10), g.AddConsumer("b", 20)
	g.Assign(ID{1, 0}, a).Count = 7
	g.Assign(ID{2, 0}, a)
	g.Assign(ID{1, 0}, b).Time = 30
	copied := s.Clone().(*Stream).Group([]byte("g")) //nolint:forcetypeassert // the clone of a stream
	g.Acknowledge(ID{1, 0})
	g.RemoveConsumer(a)
	if s.RemoveGroup(g); s.Size() != empty {
		t.Errorf("the size is %d without groups, and was %d", s.Size(), empty)
	}
	want := []*Delivery{
		{ID: ID{1, 0}, Owner: &Consumer{Name: "b", Seen: 20, Active: Unknown}, Time: 30, Count: 7},
		{ID: ID{2, 0}, Owner: &Consumer{Name: "a", Seen: 10, Active: Unknown}, Count: 1},
	}
	if diff := cmp.Diff(want, slices.Collect(copied.Pending.From(ID{})), cmpopts.IgnoreTypes(PendingList{})); diff != "" {
		t.Error(diff)
	}
}
