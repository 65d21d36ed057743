package storage

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"shoal/internal/data/stream"
	"shoal/internal/data/value"
	"shoal/slots"
)

func newCache(t *testing.T) (*Keyspace, *Tx) {
	t.Helper()
	k := New()
	t.Cleanup(func() { _ = k.Close() })
	tx := k.NewTx()
	tx.Now = time.Now().UnixMilli()
	return k, tx
}

func withKey(tx *Tx, name string, do func(key []byte)) {
	tx.Lock(slots.Of([]byte(name)))
	defer tx.Unlock()
	do([]byte(name))
}

// The keys to keep lie alone in their slots, and the rest share one, or the reverse.
func TestEvictionFollowsItsOrderHoweverKeysAreSpread(t *testing.T) {
	for _, order := range []Order{LeastRecent, LeastFrequent, SoonestToExpire} {
		for _, prefixes := range [][2]string{{"{tag}cold", "hot"}, {"cold", "{tag}hot"}} {
			k, tx := newCache(t)
			if order == LeastFrequent {
				k.CountAccesses(&Counting{LogFactor: 10, DecayMinutes: 1})
			}
			for heat, prefix := range prefixes {
				tx.Now += 5000
				for i := range 4000 >> (2 * heat) {
					withKey(tx, fmt.Sprint(prefix, i), func(key []byte) {
						if tx.Put(key, value.Value{ExpireAt: tx.Now + 1e6}); heat > 0 {
							tx.Get(key)
						}
					})
				}
			}
			evictor, hot := tx.NewEvictor(func(slots.Slot) bool { return true }), 0
			for range 2000 {
				key, _, choice := evictor.Choose(Policy{Order: order, Volatile: order == SoonestToExpire, Samples: 5})
				if choice != Chosen {
					t.Fatalf("order %d, %q: the choice is %d", order, prefixes, choice)
				}
				tx.Evict(key, func(key []byte) { hot += strings.Count(string(key), "hot") })
				tx.Unlock()
			}
			if hot > 100 { // at random it would be 400
				t.Errorf("order %d, %q: %d hot keys were evicted", order, prefixes, hot)
			}
		}
	}
}

func TestAnEvictorThatFoundNothingLooksAgain(t *testing.T) {
	for _, policy := range []Policy{{Order: LeastRecent, Samples: 5}, {Order: SoonestToExpire, Volatile: true, Samples: 5}} {
		_, tx := newCache(t)
		withKey(tx, "a", func(key []byte) { tx.Put(key, value.Value{ExpireAt: tx.Now + 1e6}) })
		allowed := false
		evictor := tx.NewEvictor(func(slots.Slot) bool { return allowed })
		for _, want := range []Choice{None, None, Chosen, None, None} {
			allowed = allowed || want == Chosen
			key, _, got := evictor.Choose(policy)
			if got != want {
				t.Fatalf("%v: the choice is %d, want %d", policy, got, want)
			} else if got == Chosen {
				tx.Evict(key, func([]byte) {})
				tx.Unlock()
			}
		}
	}
}

func TestCountsGrowSlowlyDecayAndFollowARename(t *testing.T) {
	k, tx := newCache(t)
	k.CountAccesses(&Counting{LogFactor: 10, DecayMinutes: 2})
	withKey(tx, "a", func(key []byte) {
		tx.Put(key, value.Value{})
		first := tx.Frequency(key)
		for range 100_000 {
			tx.Get(key)
		}
		grown, renamed := tx.Frequency(key), []byte("{a}renamed")
		tx.Rename(key, renamed)
		tx.Now += 20 * 60_000
		if decayed := tx.Frequency(renamed); first != 5 || grown < 100 || grown > 200 || decayed != grown-10 {
			t.Errorf("the count went from %d to %d to %d", first, grown, decayed)
		}
	})
}

func TestUsedMemoryFollowsWhatObjectsKeepOnTheGoHeap(t *testing.T) {
	k, tx := newCache(t)
	const deliveries = 10_000
	withKey(tx, "{s}", func(key []byte) {
		s := stream.New(k.Heap(key))
		v := value.Value{Type: value.Stream, Object: s}
		tx.Put(key, v)
		group := s.AddGroup("g", stream.ID{}, 0)
		consumer := group.AddConsumer("c", 0)
		for i := range uint64(deliveries) {
			group.Assign(stream.ID{Millis: i}, consumer, 0, 1)
		}
		tx.Put(key, v)
		tx.Rename(key, []byte("{s}2"))
		if used := k.Used() - BaseMemory; used < 100*deliveries || used > 200*deliveries {
			t.Errorf("the deliveries count for %d bytes", used)
		}
		tx.Delete([]byte("{s}2"))
	})
	if left := k.accounting.outside.Load(); left != 0 {
		t.Errorf("%d bytes are still counted", left)
	}
}

func TestDeadlinesOutliveCompactionAndLeaveNothing(t *testing.T) {
	k, tx := newCache(t)
	// About 6 MiB stay, more or less with the hash's seed, and 11 if deadlines are not compacted.
	const keys, mostLeft = 400_000, 8 << 20
	for i := range keys {
		withKey(tx, fmt.Sprint(i), func(key []byte) { tx.Put(key, value.Value{ExpireAt: tx.Now + 1000}) })
	}
	expire := func(every slots.Slot) {
		for id := slots.Slot(0); id < slots.Count; id++ {
			if every == 1 || id%every != 0 {
				tx.Lock(id)
				tx.Expire(keys)
				tx.Unlock()
			}
		}
		<-k.Purge()
	}
	tx.Now, tx.Expiry = tx.Now+2000, Reap
	before := k.Memory().Resident
	expire(7)
	if after := k.Memory().Resident; after > min(before/2, mostLeft) {
		t.Errorf("the arena took %d bytes, and takes %d with a seventh of the keys", before, after)
	}
	expire(1)
	if tx.Stats.Expired != keys || k.Counts().Keys != 0 {
		t.Errorf("%d keys have expired, and %d are left", tx.Stats.Expired, k.Counts().Keys)
	}
	tx.LockAll()
	tx.Flush()
	tx.Unlock()
	if <-k.Purge(); k.Memory().Blocks != 0 {
		t.Errorf("%d bytes have leaked", k.Memory().Blocks)
	}
}

func TestUsedMemoryFallsAtOnceAndReturnsToItsBase(t *testing.T) {
	k, tx := newCache(t)
	const near = BaseMemory + 64<<10
	for i := range 20_000 {
		withKey(tx, fmt.Sprint(i), func(key []byte) {
			tx.Put(key, value.Value{Bytes: make([]byte, 100+i%50/49*maxBody), ExpireAt: tx.Now + 1e6})
		})
	}
	full, resume := k.Used(), make(chan struct{})
	k.janitor.later(func() { <-resume })
	tx.LockAll()
	tx.Flush()
	tx.Unlock()
	flushed := k.Used()
	close(resume)
	if full < 28e6 || full > 34e6 || flushed > near || k.accounting.outside.Load() != 0 || k.Peak() < 28e6 {
		t.Errorf("%d bytes, then %d, of which %d outside the arena", full, flushed, k.accounting.outside.Load())
	}
}
