package bigkeys

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"shoal/internal/data/value"
	"shoal/internal/observe/activity"
	"shoal/slots"
	"shoal/storage"
)

func filled(t *testing.T, records []storage.Record) *storage.Keyspace {
	keyspace := storage.New()
	t.Cleanup(func() { _ = keyspace.Close() })
	keyspace.Load(records)
	return keyspace
}

func TestTheBiggestAreFoundInAnyOrder(t *testing.T) {
	const keys = 3000
	long := strings.Repeat("k", 100_000)
	records := []storage.Record{
		{Key: []byte(long)},
		{Key: []byte("expired"), Value: value.Value{Bytes: make([]byte, 1<<20), ExpireAt: 1}},
	}
	for _, size := range rand.New(rand.NewPCG(1, 2)).Perm(keys) {
		records = append(records, storage.Record{Key: []byte(strconv.Itoa(size)), Value: value.Value{Bytes: make([]byte, size)}})
	}
	f := NewFinder(filled(t, records))
	if err := f.Scan(t.Context()); err != nil {
		t.Fatal(err)
	}
	report := f.Latest()
	if first := report.ByMemory[0]; report.Scanned != keys+1 || len(report.ByMemory) != Most || len(report.ByLength) != 0 ||
		first.Name != long[:activity.MaxKeyName] || first.Slot != slots.Of([]byte(long)) {
		t.Fatalf("got %.500v", report)
	}
	for _, key := range report.ByMemory[1:] {
		if key.Length <= keys-Most || key.Name != strconv.Itoa(key.Length) {
			t.Errorf("%+v is not among the biggest", key)
		}
	}
	if len(f.wanted) != 0 && time.Since(report.At) < leastAge {
		t.Error("reading a fresh report asks for another")
	}
}

func TestAScanThatMeetsAHeldSlotCanBeGivenUp(t *testing.T) {
	keyspace := filled(t, []storage.Record{{Key: []byte("a")}})
	holder := keyspace.NewTx()
	holder.Lock(slots.Of([]byte("a")))
	defer holder.Unlock()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if f := NewFinder(keyspace); f.Scan(ctx) == nil || !f.Latest().At.IsZero() {
		t.Error("a scan that missed a slot gave a report")
	}
}
