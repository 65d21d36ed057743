// Package value says what a key can hold, whatever its type. It imports only the arena.
package value

import (
	"shoal/internal/data/arena"
	"shoal/internal/data/arena/index"
)

// Type is a Redis type. There is room for 16.
type Type uint8

// The types. Package data has the descriptor of each.
const (
	String Type = iota
	List
	Set
	SortedSet
	Hash
	Stream
	Bloom
	Cuckoo

	// Types is how many there are.
	Types = iota
)

// Form tells apart the layouts of one type's bytes. Each type defines 0 and 1 for itself.
type Form uint8

// Extended is the form of a value that holds more than RDB version 11 can, such as a hash
// with fields that expire. The keyspace counts these.
const Extended Form = 2

// Value is what a key holds. A string or a small collection is Bytes; a large
// collection is an Object.
type Value struct {
	// Bytes that come from the keyspace point into it. They are valid until the
	// slot is unlocked or the key is changed, and only Edit and Resize give
	// bytes that may be written to.
	Bytes  []byte
	Object Object
	// ExpireAt is in Unix milliseconds, or 0 if the key does not expire.
	ExpireAt int64
	Type     Type
	Form     Form
}

// Object is a large collection. A snapshot reads it while commands do, so
// reading must not change it.
type Object interface {
	// Size estimates the bytes that it takes, in constant time.
	Size() int
	// Clone returns a copy that shares nothing that can change.
	Clone() Object
	// Free returns its arena memory. It is called once, on any goroutine, and
	// nothing else uses the object from then on.
	Free()

	// KeepUndo starts to record the changes, unless that has begun. That costs in
	// proportion to them, and never to the size of the object. What it takes of the Go heap is added to size.
	KeepUndo(size *int)
	// Undo takes them back, and DropUndo keeps them. Both end the recording, and without
	// one they write nothing. The object is not freed, compacted or shared until then.
	Undo()
	DropUndo()
}

// Compactable is an Object that keeps many small blocks in the arena.
type Compactable interface {
	Object
	// Compact offers a few thousand blocks at most to Heap.Relocate, starting
	// at cursor 0, and returns the cursor to go on from, or 0 when done. The
	// object may be changed between calls.
	Compact(cursor uint64) (next uint64)
}

// GoSizer is an Object that keeps more than a small struct on the Go heap.
type GoSizer interface {
	// GoSize is the part of Size that lies there.
	GoSize() int
}

// Indexed is an Object that finds its members by their hashes.
type Indexed interface {
	// Index returns that table, for prefetching.
	Index() (*index.Table, *Heap)
}

// Heap is where an Object keeps its elements.
type Heap = arena.Heap
