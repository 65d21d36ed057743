package storage

import (
	"maps"
	"math/rand/v2"
	"sync"
	"testing"

	"shoal/slots"
)

func (m model) within(r slots.Range) model {
	part := maps.Clone(m)
	maps.DeleteFunc(part, func(key string, _ stored) bool {
		slot := slots.Of([]byte(key))
		return slot < r.First || slot > r.Last
	})
	return part
}

func (m model) flushSlots(tx *Tx, r slots.Range) {
	for key := range m.within(r) {
		slot := slots.Of([]byte(key))
		tx.Lock(slot)
		tx.FlushSlot(slot)
		tx.Unlock()
		delete(m, key)
	}
}

func someSlots(random *rand.Rand) slots.Range {
	first := slots.Slot(random.IntN(slots.Count))
	return slots.Range{First: first, Last: min(first+slots.Count/4, slots.Count-1)}
}

func TestSnapshotsOfSomeSlotsEqualTheirCutsWhileSlotsAreFlushed(t *testing.T) {
	k, tx := open(t)
	m, random := model{}, rand.New(rand.NewPCG(6, 6))
	var readers sync.WaitGroup
	defer readers.Wait()
	for round := range 60 {
		for range random.IntN(300) {
			m.change(t, tx, random)
		}
		r := someSlots(random)
		if round%3 == 0 {
			r = slots.Range{Last: slots.Count - 1}
		}
		snap, err := k.SnapshotSlots(t.Context(), []slots.Range{r}, nil)
		if err != nil {
			t.Fatal(err)
		}
		want := m.within(r)
		m.flushSlots(tx, someSlots(random))
		readers.Go(func() {
			if round%5 == 4 {
				snap.Close()
			} else if got, err := read(snap); err != nil || !maps.Equal(got, want) || int(snap.Counts.Keys) != len(want) {
				t.Errorf("snapshot %d has %d keys and error %v, and differs from its cut of %d", round, len(got), err, len(want))
			}
		})
		m.flushSlots(tx, someSlots(random))
	}
	same(t, "the keyspace", contents(t, tx), m)
}

func TestSnapshotsOfDistinctSlotsLeaveALaneFree(t *testing.T) {
	k, _ := open(t)
	for _, r := range []slots.Range{{First: 0, Last: 9}, {First: 10, Last: 19}, {First: 20, Last: 29}, {Last: slots.Count - 1}} {
		snap := &Snapshot{covers: bitsOf([]slots.Range{r})}
		if !k.snapshots.tryJoin(snap) {
			t.Fatalf("a snapshot of %s would wait", r)
		}
	}
}

func TestHiddenSlotsAreSeenOnlyBySnapshots(t *testing.T) {
	k, tx := open(t)
	put(tx, "foo", "hidden", k.origin+1000)
	put(tx, "bar", "shown", 0)
	k.Hide([]slots.Range{{First: 12182, Last: 12182}})
	same(t, "a scan", contents(t, tx), model{"bar": {"shown", 0}})
	if key, _ := tx.RandomKey(); string(key) != "bar" {
		t.Errorf("a random key is %q", key)
	}
	if n := k.Visible(); n.Keys != 1 || n.Expiring != 0 {
		t.Errorf("the counts are %+v", n)
	}
	snap, _ := k.Snapshot(t.Context(), nil)
	if got, err := read(snap); len(got) != 2 {
		t.Errorf("a snapshot has %v, %v", got, err)
	}
	if k.Hide(nil); k.Visible().Keys != 2 {
		t.Error("the slot is still hidden")
	}
}

func TestWaitingForSeveralSlotsStallsNoOther(t *testing.T) {
	k, holder := open(t)
	holder.Lock(100)
	var lockers, arrived sync.WaitGroup
	var inside int
	for range 3 {
		arrived.Add(1)
		arrive := sync.OnceFunc(arrived.Done)
		lockers.Go(func() {
			k.lockEach(nil, 200, func(i int) slots.Slot {
				if i == 100 {
					arrive()
				}
				return slots.Slot(i)
			})
			inside++
			for i := range 200 {
				k.slots[i].mu.Unlock()
			}
		})
	}
	arrived.Wait() // each has had the slots below 100, and so the first two have let go
	_ = k.Quiesce(t.Context(), slots.Range{First: 5, Last: 5})
	holder.Unlock()
	if lockers.Wait(); inside != 3 {
		t.Errorf("%d of 3 got their slots", inside)
	}
}
