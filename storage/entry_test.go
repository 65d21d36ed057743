package storage

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"shoal/internal/data/arena"
	"shoal/internal/data/value"
	"shoal/slots"
)

// Each value replaces the one before, in place if it can, so every layout follows every other.
func TestEveryLayoutHoldsItsValue(t *testing.T) {
	k, tx := open(t)
	tx.Expiry = Keep
	random := rand.New(rand.NewPCG(5, 5))
	text := make([]byte, maxBody+100)
	for i := range text {
		text[i] = byte(random.Int())
	}
	expiries := []int64{0, 0, 0, -1, 1, tx.Now, 1<<timedExpiryBits - 1, 1 << timedExpiryBits, math.MaxInt64}
	for _, keySize := range []int{0, 1, 3, 16, maxPlainKey, maxPlainKey + 1, longKey - 1, longKey, longKey + 1} {
		key := text[:keySize]
		tx.Lock(slots.Of(key))
		for _, near := range []int{0, arena.MaxFine - keySize - plainSize, maxTimedBody, maxBody} {
			for range 500 {
				want := value.Value{Bytes: text[random.IntN(50):][:max(0, near-8+random.IntN(17))], ExpireAt: expiries[random.IntN(len(expiries))]}
				if random.IntN(3) == 0 {
					want.Type, want.Form = value.Type(random.IntN(16)), value.Form(random.IntN(3))
					if want.Form == value.Extended {
						want.Type = value.Set // whose bytes the keyspace does not read
					}
				}
				tx.Put(key, want)
				tx.Now += 1000 // so that the first Get rewrites the flags
				tx.Get(key)
				got, found := tx.Get(key)
				if !found || !bytes.Equal(got.Bytes, want.Bytes) || got.ExpireAt != want.ExpireAt || got.Type != want.Type || got.Form != want.Form {
					t.Fatalf("a key of %d bytes holds %d bytes, expiry %d, type %d and form %d; want %d, %d, %d and %d", keySize,
						len(got.Bytes), got.ExpireAt, got.Type, got.Form, len(want.Bytes), want.ExpireAt, want.Type, want.Form)
				}
			}
		}
		tx.Delete(key)
		tx.Unlock()
	}
	if left := k.Counts().Keys; left != 0 {
		t.Errorf("%d keys are left", left)
	}
}

func TestHeadersAreSmall(t *testing.T) {
	_, tx := open(t)
	key := []byte("key:000000000000")
	tx.Lock(slots.Of(key))
	defer tx.Unlock()
	for want, v := range map[int]value.Value{4: {}, 8: {Type: value.Hash}, 12: {ExpireAt: tx.Now}, 16: {Type: value.Hash, ExpireAt: tx.Now}} {
		v.Bytes = make([]byte, 64)
		tx.Put(key, v)
		var at position
		tx.find(&at, key)
		if got := arena.RoundUp(at.entry.size()) - len(key) - len(v.Bytes); got != want {
			t.Errorf("type %v with expiry %d takes %d bytes more than its key and value, want %d", v.Type, v.ExpireAt, got, want)
		}
	}
}
