package rdb

import (
	"sync"

	"shoal/internal/config"
	"shoal/internal/data/arena"
	"shoal/internal/data/value"
)

// PayloadReader decodes DUMP payloads outside any keyspace, one at a time. It is safe
// for concurrent use. The zero value is ready, and must be closed.
type PayloadReader struct {
	mu       sync.Mutex
	arena    *arena.Arena
	settings *config.Settings
}

// Visit shows visit the value in a payload, which lasts only for the call.
func (r *PayloadReader) Visit(payload []byte, visit func(value.Value) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.arena == nil {
		r.arena, r.settings = arena.New(1), config.Defaults()
	}
	v, err := ReadPayload(payload, r.arena.Heap(0), r.settings)
	if err != nil {
		return err
	}
	defer free(v)
	return visit(v)
}

// Digest returns the DigestValue of the value in a payload.
func (r *PayloadReader) Digest(payload []byte) (d Digest, err error) {
	err = r.Visit(payload, func(v value.Value) error {
		d = DigestValue(v)
		return nil
	})
	return d, err
}

// Close frees the reader's memory.
func (r *PayloadReader) Close() error {
	if r.arena == nil {
		return nil
	}
	return r.arena.Close()
}
