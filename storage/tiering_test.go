package storage

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"shoal/internal/config"
	"shoal/internal/data/value"
	"shoal/internal/persistence/disk"
	"shoal/internal/tier"
	"shoal/slots"
)

var wholly = []string{"--tier-max-size", "1gb", "--tier-spill-percent", "0", "--tier-min-value-size", "0"}

// openTiered also checks, at the end, that nothing holds a place once all keys have gone.
func openTiered(t *testing.T, limit int64, args ...string) (*Keyspace, *Tx) {
	t.Helper()
	k, tx := open(t)
	settings, err := config.Load(args, nil)
	if err != nil {
		t.Fatal(err)
	}
	store, err := tier.Open(t.TempDir(), disk.NewMonitor(func() time.Duration { return time.Hour }))
	if err != nil {
		t.Fatal(err)
	}
	stop := k.StartTier(store, TierOptions{Settings: settings, Limit: func() int64 { return limit }, Logger: slog.Default()})
	t.Cleanup(func() {
		defer store.Close()
		defer stop()
		k.Clear()
		until(t, k, "all segments have gone", func(s TierStatus) bool { return s.Size == 0 && s.Keys == 0 && s.Stored == 0 && s.InMemory == 0 })
	})
	return k, tx
}

func until(t *testing.T, k *Keyspace, what string, holds func(TierStatus) bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(k.Tier()); time.Sleep(time.Millisecond) {
		if k.Spill(); time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s: %+v", what, k.Tier())
		}
	}
}

func untilCold(t *testing.T, k *Keyspace) {
	t.Helper()
	until(t, k, "all values are cold", func(s TierStatus) bool { return s.Keys == k.Counts().Keys })
}

func coldContents(t *testing.T, tx *Tx) model {
	t.Helper()
	got := model{}
	if err := tx.Each(func(r Record) error {
		got[string(r.Key)] = stored{string(r.Bytes), r.ExpireAt}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return got
}

func TestColdValuesMatchAMapInSnapshotsToo(t *testing.T) {
	k, tx := openTiered(t, 1<<30, wholly...)
	m, random := model{}, rand.New(rand.NewPCG(2, 2))
	for range 8 {
		snap, err := k.Snapshot(context.Background(), nil)
		if err != nil {
			t.Fatal(err)
		}
		atCut, done := maps.Clone(m), make(chan model)
		go func() {
			got, err := read(snap)
			if err != nil {
				t.Error(err)
			}
			done <- got
		}()
		for range 1500 {
			m.change(t, tx, random)
			k.Spill()
		}
		same(t, "the snapshot", <-done, atCut)
		tx.Now += 50 * tickMillis
		expireAll(tx)
		maps.DeleteFunc(m, func(_ string, s stored) bool { return s.ExpireAt != 0 && s.ExpireAt < tx.Now })
		untilCold(t, k)
		same(t, "the keyspace", coldContents(t, tx), m)
	}
}

func TestUndoPutsColdValuesBackUnread(t *testing.T) {
	k, tx := openTiered(t, 1<<30, wholly...)
	names := strings.Fields("replaced deleted timed edited renamed flushed")
	for _, name := range names {
		put(tx, name, "the value of "+name, 0)
	}
	tx.LockAll()
	usage, _ := tx.Usage([]byte("timed"))
	tx.Unlock()
	untilCold(t, k)
	before := coldContents(t, tx)

	tx.LockAll()
	tx.KeepUndo()
	reads := k.Tier().Reads
	if got, _ := tx.Usage([]byte("timed")); got != usage {
		t.Errorf("a cold key takes %d bytes, and a warm one %d", got, usage)
	}
	tx.Put([]byte("replaced"), value.Value{Bytes: []byte("new")})
	tx.Delete([]byte("deleted"))
	tx.SetExpiry([]byte("timed"), tx.Now+1000)
	if k.Tier().Reads != reads || !tx.IsCold([]byte("timed")) {
		t.Error("a value was read in vain")
	}
	tx.Resize([]byte("edited"), 1)[0] = 'e'
	tx.Rename([]byte("renamed"), []byte("timed"))
	tx.Flush()
	tx.Undo()
	if !tx.IsCold([]byte("replaced")) || !tx.IsCold([]byte("flushed")) {
		t.Error("a value came back into memory")
	}
	tx.Unlock()
	same(t, "the keyspace", coldContents(t, tx), before)
}

func TestMemoryStaysBoundedAndUsedValuesStayInIt(t *testing.T) {
	const limit, keys, hot, size = 6 << 20, 12_000, 300, 2000
	k, tx := openTiered(t, limit, "--tier-max-size", "1gb")
	text, now := strings.Repeat("v", size), time.Now().UnixMilli()
	for round := range 4 {
		for _, i := range rand.New(rand.NewPCG(3, uint64(round))).Perm(keys) {
			if tx.Now = now - time.Hour.Milliseconds(); i < hot {
				tx.Now = now
			}
			put(tx, fmt.Sprint("key:", i), text, 0)
			if err := k.AwaitSpill(); err != nil || k.Used() > limit+limit/64 {
				t.Fatalf("%d bytes are used: %v", k.Used(), err)
			}
		}
	}
	for i := range hot {
		key := []byte(fmt.Sprint("key:", i))
		if tx.Lock(slots.Of(key)); tx.IsCold(key) {
			t.Errorf("%s is on disk", key)
		}
		tx.Unlock()
	}
	until(t, k, "the segments are compact", func(s TierStatus) bool { return s.Size <= keys*size*3/2 && s.Repacked > 0 })
	if got := coldContents(t, tx); len(got) != keys || got["key:777"].Text != text {
		t.Errorf("%d keys are left", len(got))
	}
}

func TestSomeMemoryIsKeptForValues(t *testing.T) {
	const limit = 4 << 20
	k, tx := openTiered(t, limit, "--tier-max-size", "1gb")
	text := strings.Repeat("v", 100)
	for i := 0; k.Used() <= limit+k.DiskRoom(); i++ {
		put(tx, fmt.Sprint("{a}", i), text, 0)
		if err := k.AwaitSpill(); err != nil {
			t.Fatal(err)
		}
	}
	s := k.Tier()
	if warm := (k.Counts().Keys - s.Keys) * int64(len(text)); s.State != TierKeysFillMemory || warm < limit/20 || warm > limit/5 {
		t.Errorf("%d bytes of values are in memory: %+v", warm, s)
	}
}
