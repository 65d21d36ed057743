// Package hash is Redis's hash: a dict of fields and their values. It imports
// its sibling packages and config.
package hash

import (
	"shoal/internal/config"
	"shoal/internal/data/dict"
	"shoal/internal/data/value"
)

// Hash is a view of one value. A record's name is a field.
type Hash struct{ dict.Dict }

// Open makes h a view of a value, which may be empty, for reading and deleting.
func (h *Hash) Open(v *value.Value) { h.Dict.Open(v, dict.Pairs) }

// Allow prepares the hash for Put.
func (h *Hash) Allow(heap *value.Heap, limits *config.Encodings) {
	h.Growth = dict.Growth{MaxRecords: limits.HashMaxListpackEntries, MaxLength: limits.HashMaxListpackValue, Heap: heap}
}

// Encoding returns the name that OBJECT ENCODING gives.
func Encoding(v value.Value) string {
	if v.Object != nil {
		return "hashtable"
	}
	return "listpack"
}
