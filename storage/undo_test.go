package storage

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shoal/internal/base/database"
	"shoal/internal/data/value"
	"shoal/slots"
)

const testedDatabases = 3

// state describes each key of each database.
type state map[string]string

func (s state) add(r Record) error {
	name := fmt.Sprintf("%d %s", r.DB, r.Key)
	if _, twice := s[name]; twice {
		return fmt.Errorf("%s came twice", name)
	}
	s[name] = fmt.Sprint(len(r.Bytes), crc32.ChecksumIEEE(r.Bytes), r.ExpireAt)
	return nil
}

// stateOf has the keys, and with details their clocks and all counts too.
func stateOf(k *Keyspace, details bool) state {
	s := state{}
	for _, d := range k.inUse() {
		for table := range d.occupiedSlots(nil) {
			h := k.heap(table.id)
			for word := range table.table.All(h) {
				e := entryAt(h, word.Ref())
				r := Record{DB: d.id, Key: e.key()}
				e.read(&r.Value, table.objectOf(e))
				if _ = s.add(r); details {
					s[fmt.Sprintf("clock %d %s", r.DB, r.Key)] = fmt.Sprint(e.flags() >> clockShift)
				}
			}
		}
	}
	if details {
		for db := range database.ID(testedDatabases) {
			s[fmt.Sprint("counts ", db)] = fmt.Sprint(k.VisibleIn(db).Keys, k.VisibleIn(db).Expiring)
		}
		s["flushes"] = fmt.Sprint(k.Flushes())
	}
	return s
}

// changeAnything makes one change to a Tx that holds all slots. It reports whether that may fail a snapshot.
func changeAnything(tx *Tx, random *rand.Rand, flushes bool) bool {
	name := func() []byte { return fmt.Appendf(nil, "{%d}%d", random.IntN(3), random.IntN(12)) }
	db := func() database.ID { return database.ID(random.IntN(testedDatabases)) }
	size := 1 + random.IntN(300)
	if random.IntN(6) == 0 {
		size += maxBody - 100 + random.IntN(200)
	}
	expireAt := int64(random.IntN(2)) * (tx.Now + random.Int64N(20_000))
	tx.DB = db()
	switch key, n := name(), random.IntN(63); {
	case n < 20:
		text := make([]byte, size)
		text[0] = byte(random.Int())
		tx.Put(key, value.Value{Bytes: text, ExpireAt: expireAt})
	case n < 28:
		tx.Overwriting(tx.Resize(key, size)[random.IntN(size):][:1])[0]++
	case n < 34:
		if v, found := tx.Edit(key); found {
			tx.Overwriting(v.Bytes[:1])[0]++
			tx.Put(key, v)
		}
	case n < 38:
		tx.Delete(key)
	case n < 44:
		tx.SetExpiry(key, expireAt)
	case n < 52:
		tx.Move(key, db(), name())
	case n < 58 || !flushes:
		tx.Get(key)
	case n == 58:
		tx.FlushSlot(slots.Of(key))
	case n == 59:
		tx.FlushDatabase()
	case n == 60:
		tx.Flush()
		return true
	default:
		tx.SwapDatabases(db(), db())
		return true
	}
	return false
}

// The reference makes only the changes that are kept, and keeps no undo.
func TestUndoLeavesNothingAndDropUndoEverythingBesideSnapshots(t *testing.T) {
	k, tx := open(t)
	reference, plain := open(t)
	random := rand.New(rand.NewPCG(4, 4))
	var snap *Snapshot
	var cut state
	mayFail := false
	for round := range 400 {
		if snap == nil {
			snap, _ = k.Snapshot(t.Context(), nil)
			tx.LockAll()
			cut, mayFail = stateOf(k, false), false
			tx.Unlock()
		}
		tx.Now += 1000
		plain.Now = tx.Now
		tx.LockAll()
		plain.LockAll()
		keep, changes, flushes, seed := random.IntN(2) == 0, random.IntN(80), random.IntN(3) == 0, random.Uint64()
		tx.KeepUndo()
		for one, other := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 0)); changes > 0; changes-- {
			if changeAnything(tx, one, flushes); keep {
				mayFail = changeAnything(plain, other, flushes) || mayFail
			}
		}
		if keep {
			tx.DropUndo()
		} else {
			tx.Undo()
		}
		if got, want := stateOf(k, true), stateOf(reference, true); !maps.Equal(got, want) {
			t.Fatalf("round %d, kept %t (-want +got):\n%s", round, keep, cmp.Diff(want, got))
		}
		tx.Unlock()
		plain.Unlock()
		if round%3 == 0 {
			got := state{}
			err := snap.Each(got.add)
			if (err != nil || !maps.Equal(got, cut)) && (!mayFail || !errors.Is(err, ErrFlushed)) {
				t.Fatalf("round %d: the snapshot ended with %v (-want +got):\n%s", round, err, cmp.Diff(cut, got))
			}
			snap.Close()
			snap = nil
		}
	}
	tx.Now += 60_000
	if expireAll(tx); k.Counts().Expiring != 0 {
		t.Errorf("%d keys did not expire", k.Counts().Expiring)
	}
	k.Clear()
	if <-k.Purge(); k.Memory().Blocks != 0 || k.OnGoHeap() != 0 {
		t.Errorf("%d bytes leaked, and %d outside the arena", k.Memory().Blocks, k.OnGoHeap())
	}
}

func TestUndoTellsApartKeysWithOneHash(t *testing.T) {
	k, tx := open(t)
	const keys = 40_000 // about a dozen pairs share a hash
	tx.LockAll()
	defer tx.Unlock()
	tx.KeepUndo()
	for i := range 2 * keys {
		tx.Put([]byte("{a}"+strconv.Itoa(i%keys)), value.Value{Bytes: []byte("v")})
	}
	if saved := len(tx.undo.keys.Records); saved != keys {
		t.Errorf("%d keys were saved, want %d", saved, keys)
	}
	if tx.Undo(); k.Counts().Keys != 0 {
		t.Errorf("%d keys are left", k.Counts().Keys)
	}
}
