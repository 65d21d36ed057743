package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"shoal/internal/data/value"
	"shoal/slots"
)

type stored struct {
	Text     string
	ExpireAt int64
}

// model is what the keyspace should hold.
type model map[string]stored

func open(t *testing.T) (*Keyspace, *Tx) {
	t.Helper()
	k := New()
	t.Cleanup(func() { _ = k.Close() })
	tx := k.NewTx()
	tx.Now, tx.Expiry = k.origin, Reap
	return k, tx
}

func put(tx *Tx, key, text string, expireAt int64) {
	tx.Lock(slots.Of([]byte(key)))
	defer tx.Unlock()
	tx.Put([]byte(key), value.Value{Bytes: []byte(text), ExpireAt: expireAt})
}

func contents(t *testing.T, tx *Tx) model {
	t.Helper()
	got := model{}
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		cursor = tx.Scan(cursor, 7, func(key []byte, v value.Value) {
			if _, twice := got[string(key)]; twice {
				t.Errorf("%q was scanned twice", key)
			}
			got[string(key)] = stored{string(v.Bytes), v.ExpireAt}
		})
	}
	return got
}

func same(t *testing.T, what string, got, want model) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("%s differs (-want +got):\n%.2000s", what, cmp.Diff(want, got))
	}
}

// change makes one random change to both the keyspace and the model. Sizes lie
// on both sides of the limits for keys, bodies and small objects.
func (m model) change(t *testing.T, tx *Tx, random *rand.Rand) {
	t.Helper()
	tag := fmt.Sprintf("{%d}", random.IntN(5))
	name := func() string {
		n := random.IntN(300)
		if limits := []int{maxPlainKey, longKey, math.MaxUint16}; n < 3*len(limits) {
			return tag + strings.Repeat("k", limits[n/3]-len(tag)-1+n%3)
		}
		return fmt.Sprint(tag, n)
	}
	size := random.IntN(300)
	switch random.IntN(40) {
	case 0:
		size = maxBody - 1 + random.IntN(3) + random.IntN(2)*smallObject
	case 1:
		size = maxTimedBody - 1 + random.IntN(3)
	}
	key, other := name(), name()
	expireAt := int64(random.IntN(2)) * (tx.Now + 1 + random.Int64N(1000))
	if random.IntN(20) == 0 {
		expireAt = 1<<timedExpiryBits - 1 + random.Int64N(2)
	}
	old, exists := m[key]

	tx.Lock(slots.Of([]byte(key)))
	defer tx.Unlock()
	if v, found := tx.Get([]byte(key)); found != exists || string(v.Bytes) != old.Text {
		t.Errorf("%.20q holds %d bytes, want %d", key, len(v.Bytes), len(old.Text))
	}
	switch random.IntN(6) {
	case 0, 1:
		text := bytes.Repeat([]byte{byte(random.Int())}, size)
		tx.Put([]byte(key), value.Value{Bytes: text, ExpireAt: expireAt})
		m[key] = stored{string(text), expireAt}
	case 2:
		tx.Resize([]byte(key), size+1)[0] = 'r'
		m[key] = stored{"r" + (old.Text + string(make([]byte, size+1)))[1:size+1], old.ExpireAt}
	case 3:
		tx.Delete([]byte(key))
		delete(m, key)
	case 4:
		if tx.SetExpiry([]byte(key), expireAt) {
			m[key] = stored{old.Text, expireAt}
		}
	case 5:
		if tx.Rename([]byte(key), []byte(other)) {
			delete(m, key)
			m[other] = old
		}
	}
}

func expireAll(tx *Tx) {
	for db, s := range tx.Due() {
		tx.DB = db
		for more := true; more; tx.Unlock() {
			tx.Lock(s)
			more = tx.Expire(20)
		}
	}
}

func TestMatchesAMapAndExpiresOnTime(t *testing.T) {
	k, tx := open(t)
	m, random := model{}, rand.New(rand.NewPCG(1, 1))
	for range 20 {
		for range 3000 {
			m.change(t, tx, random)
		}
		same(t, "the keyspace", contents(t, tx), m)
		tx.Now += 50 * tickMillis
		expireAll(tx)
		maps.DeleteFunc(m, func(_ string, s stored) bool { return s.ExpireAt != 0 && s.ExpireAt < tx.Now })
		if got := k.Counts().Keys; got != int64(len(m)) {
			t.Fatalf("%d keys are left after expiry, want %d", got, len(m))
		}
	}
	tx.LockAll()
	tx.Flush()
	tx.Unlock()
	for deadline := time.Now().Add(10 * time.Second); k.Memory().Blocks != 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d bytes leaked", k.Memory().Blocks)
		}
	}
	if got := k.Counts(); got != (Counts{}) {
		t.Errorf("an empty keyspace counts %+v", got)
	}
}

func TestExpiryModes(t *testing.T) {
	for mode, want := range map[Expiry]struct {
		found bool
		left  int64
	}{Hide: {false, 1}, Keep: {true, 1}, Reap: {false, 0}} {
		k, tx := open(t)
		put(tx, "a", "1", tx.Now-1)
		tx.Expiry = mode
		tx.Lock(slots.Of([]byte("a")))
		_, found := tx.Get([]byte("a"))
		tx.Unlock()
		if left := k.Counts().Keys; found != want.found || left != want.left {
			t.Errorf("mode %d: found %v and left %d, want %+v", mode, found, left, want)
		}
	}
}

func read(snap *Snapshot) (model, error) {
	defer snap.Close()
	got := model{}
	return got, snap.Each(func(r Record) error {
		if _, twice := got[string(r.Key)]; twice {
			return fmt.Errorf("%q came twice", r.Key)
		}
		got[string(r.Key)] = stored{string(r.Bytes), r.ExpireAt}
		return nil
	})
}

func TestSnapshotsUnderWritesEqualTheirCuts(t *testing.T) {
	k, tx := open(t)
	m, random := model{}, rand.New(rand.NewPCG(2, 2))
	var readers sync.WaitGroup
	defer readers.Wait()
	for round := range 60 {
		for range random.IntN(600) {
			m.change(t, tx, random)
		}
		snap, err := k.Snapshot(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		want := maps.Clone(m)
		readers.Go(func() {
			if round%5 == 4 {
				snap.Close()
			} else if got, err := read(snap); err != nil || !maps.Equal(got, want) {
				t.Errorf("snapshot %d has %d keys and error %v, and differs from its cut of %d", round, len(got), err, len(want))
			}
		})
	}
}

func TestWritersWaitForAFullBacklogAndAHugeValue(t *testing.T) {
	k, tx := open(t)
	const keys = 2 * maxBacklog / maxBody
	for i := range keys {
		put(tx, fmt.Sprint(i), strings.Repeat("v", maxBody), 0)
	}
	put(tx, "huge", strings.Repeat("v", 2*smallObject), 0)
	snap, _ := k.Snapshot(t.Context(), nil)
	ready := func(key string) <-chan struct{} {
		tx.Lock(slots.Of([]byte(key)))
		defer tx.Unlock()
		return tx.Ready([]byte(key))
	}
	if ready("huge") == nil || ready("0") != nil {
		t.Fatal("only the huge value's writer should wait")
	}
	var wait <-chan struct{}
	for i := 0; wait == nil; i++ {
		if i == keys {
			t.Fatal("the backlog has no bound")
		}
		wait = ready(fmt.Sprint(i))
	}
	if got, err := read(snap); err != nil || len(got) != keys+1 {
		t.Fatalf("read %d keys: %v", len(got), err)
	}
	if <-wait; ready("huge") != nil {
		t.Error("the huge value is still pinned")
	}
}

func TestFlushFailsASnapshotAndAThirdWaits(t *testing.T) {
	k, tx := open(t)
	put(tx, "a", "1", 0)
	first, _ := k.Snapshot(t.Context(), nil)
	second, _ := k.Snapshot(t.Context(), nil)
	defer second.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := k.Snapshot(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("a third snapshot gave %v", err)
	}
	tx.LockAll()
	tx.Flush()
	tx.Unlock()
	if _, err := read(first); !errors.Is(err, ErrFlushed) {
		t.Errorf("got %v, want ErrFlushed", err)
	}
}

func TestCompactionKeepsTheData(t *testing.T) {
	k, tx := open(t)
	want := model{}
	text := strings.Repeat("v", 300)
	for i := range 100000 {
		put(tx, fmt.Sprint(i), text, 0)
	}
	tx.LockAll()
	for i := range 100000 {
		if key := fmt.Sprint(i); i%10 == 0 {
			want[key] = stored{Text: text}
		} else {
			tx.Delete([]byte(key))
		}
	}
	tx.Unlock()
	for deadline := time.Now().Add(20 * time.Second); k.Memory().Resident > k.Memory().Blocks+compactionWorth; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the arena stays at %+v", k.Memory())
		}
	}
	same(t, "the keyspace", contents(t, tx), want)
}

func TestReadingAndOverwritingDoNotAllocate(t *testing.T) {
	_, tx := open(t)
	key, v := []byte("key"), value.Value{Bytes: []byte("value")}
	if n := testing.AllocsPerRun(100, func() {
		tx.Lock(slots.Of(key))
		tx.Put(key, v)
		tx.Get(key)
		tx.Unlock()
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
