package rdb

import (
	"sync"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/data"
	"shoal/internal/data/arena"
	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/storage"
)

// Digest sums up data as Valkey's DEBUG DIGEST does.
type Digest = datatype.Digest

func addValue(d *Digest, v value.Value) {
	t := data.Of(v.Type)
	d.MixNumber(t.Number)
	t.Digest(d, v)
	if v.ExpireAt != 0 {
		d.Xor([]byte("!!expire!!"))
	}
}

// DigestAll returns the digest of every database, with the keys that are past
// their time. tx must hold every slot.
func DigestAll(tx *storage.Tx) Digest {
	var all Digest
	next := database.ID(0) // the first whose number has yet to be mixed in
	visitAll(tx, func(r storage.Record) {
		if r.DB >= next {
			all.MixNumber(uint32(r.DB))
			next = r.DB + 1
		}
		var d Digest
		d.Mix(r.Key)
		addValue(&d, r.Value)
		all.Xor(d[:])
	})
	return all
}

// DigestKey returns the digest of a key's value, even past its time, or zero if
// there is none. tx must hold its slot.
func DigestKey(tx *storage.Tx, key []byte) (d Digest) {
	defer keepExpired(tx)()
	if v, found := tx.Peek(key); found {
		addValue(&d, v)
	}
	return d
}

// DigestValue returns the digest of a value without its expiry.
func DigestValue(v value.Value) (d Digest) {
	v.ExpireAt = 0
	addValue(&d, v)
	return d
}

// Digester gives the DigestValue of DUMP payloads, which it decodes one at a time.
// It is safe for concurrent use. The zero value is ready, and must be closed.
type Digester struct {
	mu       sync.Mutex
	arena    *arena.Arena
	settings *config.Settings
}

// Payload returns the digest of the value in a payload.
func (g *Digester) Payload(payload []byte) (Digest, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.arena == nil {
		g.arena, g.settings = arena.New(1), config.Defaults()
	}
	v, err := ReadPayload(payload, g.arena.Heap(0), g.settings)
	if err != nil {
		return Digest{}, err
	}
	defer free(v)
	return DigestValue(v), nil
}

// Close frees the Digester's memory.
func (g *Digester) Close() error {
	if g.arena == nil {
		return nil
	}
	return g.arena.Close()
}
