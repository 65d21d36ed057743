package storage

import (
	"errors"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"

	"shoal/internal/base/database"
	"shoal/internal/base/ensure"
	"shoal/internal/data/value"
	"shoal/slots"
)

func TestDatabasesMatchMapsThroughFlushesSwapsAndSnapshots(t *testing.T) {
	k, tx := open(t)
	random, model := rand.New(rand.NewPCG(3, 4)), map[database.Key]string{}
	var snap *Snapshot
	var atCut map[database.Key]string
	for step := range 20_000 {
		key := database.Key{DB: database.ID(random.IntN(3) * 7), Name: strconv.Itoa(random.IntN(200))}
		other := database.Key{DB: database.ID(random.IntN(3) * 7), Name: key.Name}
		name, slot := []byte(key.Name), slots.Of([]byte(key.Name))
		tx.DB = key.DB
		choice := random.IntN(1000)
		if choice < 4 {
			tx.LockAll()
		} else {
			tx.Lock(slot)
		}
		switch {
		case choice < 3:
			tx.FlushDatabase()
			maps.DeleteFunc(model, func(k database.Key, _ string) bool { return k.DB == key.DB })
		case choice < 4:
			tx.SwapDatabases(key.DB, other.DB)
			model = swapped(model, key.DB, other.DB)
		case choice < 20:
			tx.FlushSlot(slot)
			maps.DeleteFunc(model, func(k database.Key, _ string) bool { return slots.Of([]byte(k.Name)) == slot })
		case choice < 200:
			if v, found := model[key]; tx.Move(name, other.DB, name) != found {
				t.Fatalf("step %d: %v is there: %v", step, key, !found)
			} else if found {
				delete(model, key)
				model[other] = v
			}
		default:
			model[key] = strconv.Itoa(step)
			tx.Put(name, value.Value{Bytes: []byte(model[key])})
		}
		tx.Unlock()
		if keys := k.Counts().Keys; keys != int64(len(model)) {
			t.Fatalf("step %d: %d keys, want %d", step, keys, len(model))
		}
		if step%400 == 0 {
			if snap != nil {
				wantSnapshot(t, snap, atCut)
			}
			var err error
			snap, err = k.Snapshot(t.Context(), nil)
			ensure.NoError(t, err)
			atCut = maps.Clone(model)
		}
	}
	wantSnapshot(t, snap, atCut)
	if k.Clear(); k.OnGoHeap() != 0 || len(k.Databases()) != 1 {
		t.Errorf("databases %v still take %d bytes", k.Databases(), k.OnGoHeap())
	}
}

func swapped(model map[database.Key]string, a, b database.ID) map[database.Key]string {
	next := map[database.Key]string{}
	for key, v := range model {
		if key.DB == a || key.DB == b {
			key.DB = a + b - key.DB
		}
		next[key] = v
	}
	return next
}

func wantSnapshot(t *testing.T, snap *Snapshot, want map[database.Key]string) {
	t.Helper()
	defer snap.Close()
	got := map[database.Key]string{}
	err := snap.Each(func(r Record) error {
		got[database.Key{DB: r.DB, Name: string(r.Key)}] = string(r.Bytes)
		return nil
	})
	if !errors.Is(err, ErrFlushed) && (err != nil || !maps.Equal(got, want)) {
		t.Fatalf("the snapshot has %d keys, want %d: %v", len(got), len(want), err)
	}
}
