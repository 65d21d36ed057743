package rdb

import (
	"sync"

	"shoal/internal/config"
	"shoal/internal/data/arena"
	"shoal/internal/data/value"
)

// DigestValue returns the digest of a value without its expiry.
func DigestValue(v value.Value) (d Digest) {
	v.ExpireAt = 0
	d.addValue(v)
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
	if v.Object != nil {
		defer v.Object.Free()
	}
	return DigestValue(v), nil
}

// Close frees the Digester's memory.
func (g *Digester) Close() error {
	if g.arena == nil {
		return nil
	}
	return g.arena.Close()
}
