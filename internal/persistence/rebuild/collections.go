package rebuild

import (
	"iter"

	"shoal/internal/data/hash"
	"shoal/internal/data/list"
	"shoal/internal/data/pack"
	"shoal/internal/data/set"
	"shoal/internal/data/value"
	"shoal/internal/data/zset"
	"shoal/internal/wire/resp"
)

// piecesOf returns what builds a value of a type piece by piece in a missing
// key, or nil if the type travels only whole.
func piecesOf(t value.Type) func(e *Encoder, key []byte, v value.Value) {
	switch t {
	case value.List:
		return (*Encoder).list
	case value.Set:
		return (*Encoder).set
	case value.SortedSet:
		return (*Encoder).sortedSet
	case value.Hash:
		return (*Encoder).hash
	case value.Stream:
		return (*Encoder).stream
	case value.Bloom, value.Cuckoo:
		return (*Encoder).filter
	default:
		return nil
	}
}

func (e *Encoder) elements(name string, key []byte, all iter.Seq[[]byte]) {
	e.beginRun(name, key)
	all(e.add)
	e.flushRun()
}

func (e *Encoder) list(key []byte, v value.Value) { e.elements("RPUSH", key, list.All(v)) }

func (e *Encoder) set(key []byte, v value.Value) {
	var s set.Set
	s.Open(&v)
	e.elements("SADD", key, s.All())
}

func (e *Encoder) sortedSet(key []byte, v value.Value) {
	s := zset.Read(v)
	e.beginRun("ZADD", key)
	for member, score := range s.All() {
		if e.digits = resp.AppendDouble(e.digits[:0], score); !e.addPair(e.digits, member) {
			return
		}
	}
	e.flushRun()
}

func (e *Encoder) hash(key []byte, v value.Value) {
	var h hash.Hash
	var field, content pack.Digits
	h.Open(&v)
	e.beginRun("HSET", key)
	for r := range h.All() {
		if !e.addPair(r.Name().Text(&field), r.Value().Text(&content)) {
			return
		}
	}
	e.flushRun()
}
