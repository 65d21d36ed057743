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
	g.Assign(ID{1, 0}, a, 0, 7)
	g.Assign(ID{2, 0}, a, 0, 1)
	g.Assign(ID{1, 0}, b, 30, 7)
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
	if diff := cmp.Diff(want, slices.Collect(copied.Pending.From(ID{})), cmpopts.IgnoreTypes(PendingList{}), cmpopts.IgnoreUnexported(Delivery{})); diff != "" {
		t.Error(diff)
	}
}

func TestReceiptsLeaveTheWindow(t *testing.T) {
	s := New(nil)
	s.SetWindow(Window{Seconds: 10, Size: 2})
	for i, name := range []string{"p1", "p2", "q1", "p3"} {
		at := int64(100_000 + 1000*i)
		s.Remember(Receipt{Producer: name[:1], Message: name[1:], Entry: ID{Millis: uint64(at)}}, at)
	}
	for now, want := range map[int64][]string{110_999: {"p2", "q1", "p3"}, 111_000: {"q1", "p3"}, 112_000: {"p3"}, 113_000: nil} {
		var got []string
		for _, name := range []string{"p1", "p2", "q1", "p3"} {
			if _, found := s.Recall([]byte(name[:1]), []byte(name[1:]), now); found {
				got = append(got, name)
			}
		}
		if producers, receipts := s.Producers().Tracked(now); !slices.Equal(got, want) || receipts != len(want) || producers != min(2, len(want)) {
			t.Errorf("at %d: recalled %v, and counted %d of %d producers; want %v", now, got, receipts, producers, want)
		}
	}
	last := Receipt{Producer: "r", Message: "1", Entry: ID{Millis: 113_000}}
	if s.Remember(last, 113_000); s.producers.bytes != producerSize+last.size() {
		t.Errorf("%d bytes are kept for one receipt", s.producers.bytes)
	}
}
