// Package arena owns the memory that holds keys and values: mapped from the
// system, cut into size classes, and never seen by the garbage collector. It
// imports nothing from the rest of Shoal.
//
// A chunk is one mapping. It is cut into pages; a run of pages is a span; and a
// span holds blocks of one size class, or a single large block.
package arena

import (
	"errors"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// RefBits is the width of a Ref. It bounds an arena at 1 TiB.
	RefBits = 38
	// MaxBlock is the largest block.
	MaxBlock = chunkSize - pageSize

	cacheLine     = 64
	unitShift     = 2 // blocks are aligned to 4 bytes, and to 8 if their size is a multiple of that
	pageShift     = 16
	chunkShift    = 31
	pageSize      = 1 << pageShift
	chunkSize     = 1 << chunkShift
	pagesPerChunk = chunkSize / pageSize
	maxChunks     = 1 << (RefBits + unitShift - chunkShift)
)

// Ref names a block. The zero Ref names none.
type Ref uint64

// Plus returns the place that many 64-bit words further on.
func (r Ref) Plus(words int) Ref { return r + Ref(words)<<(3-unitShift) }

func (r Ref) chunk() uint64  { return uint64(r) >> (chunkShift - unitShift) % maxChunks }
func (r Ref) offset() uint64 { return uint64(r) << unitShift % chunkSize }

// Arena is the memory of one keyspace.
type Arena struct {
	bases  [maxChunks]atomic.Pointer[byte]
	chunks [maxChunks]*chunk
	heaps  []Heap

	mu        sync.Mutex // guards the chunks' page maps and the fields below
	mapped    int        // chunks
	capacity  int        // their pages
	idlePages int        // free, but not yet returned to the system
	// mmap is replaced by tests.
	mmap func(size int) ([]byte, error)
	// chunkPages is the usual size of a chunk.
	chunkPages int
	// exhausted is why no chunk could be mapped ahead, or nil.
	exhausted atomic.Pointer[error]
	_         [cacheLine]byte

	// These can be read without a lock.
	usedPages, allocated, discounted, peak atomic.Int64
}

// New returns an empty arena with that many heaps.
func New(heaps int) *Arena {
	a := &Arena{heaps: make([]Heap, heaps), mmap: mmap, chunkPages: usualChunkPages()}
	for i := range a.heaps {
		a.heaps[i].arena = a
	}
	return a
}

// Heap returns one of the heaps, for any i. Work that is spread over them
// seldom waits for a lock.
func (a *Arena) Heap(i int) *Heap { return &a.heaps[i%len(a.heaps)] }

// Close unmaps the arena. Nothing may use its memory afterwards.
func (a *Arena) Close() error {
	var err error
	for _, c := range a.chunks[:a.mapped] {
		err = errors.Join(err, unix.Munmap(c.memory))
	}
	a.mapped = 0
	return err
}

// Usage is an arena's size, in bytes.
type Usage struct {
	// Blocks is what is allocated, Spans what that occupies, and Resident adds
	// the free pages that the system has not been given back yet.
	Blocks, Spans, Resident int64
}

// Usage returns the present size.
func (a *Arena) Usage() Usage {
	var u Usage
	for i := range a.heaps {
		h := &a.heaps[i]
		h.mu.Lock()
		u.Blocks += h.allocated
		h.mu.Unlock()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	u.Spans = a.usedPages.Load() * pageSize
	u.Resident = u.Spans + int64(a.idlePages)*pageSize
	return u
}

// Resident is that of Usage. It waits for no heap.
func (a *Arena) Resident() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return (a.usedPages.Load() + int64(a.idlePages)) * pageSize
}

// Allocated is Usage's Blocks to within maxUnreported a heap. It takes no lock.
func (a *Arena) Allocated() int64 { return a.allocated.Load() }

// Discount leaves that many more bytes out of Counted, or fewer if negative. So that
// Counted is never too high, add them before they are allocated and remove them after they are freed.
func (a *Arena) Discount(bytes int64) {
	a.discounted.Add(bytes)
	a.notePeak()
}

// Counted is Allocated without what is discounted. It takes no lock.
func (a *Arena) Counted() int64 {
	before, allocated := a.discounted.Load(), a.allocated.Load()
	return max(0, allocated-max(before, a.discounted.Load()))
}

// Peak is about the most that Counted has been.
func (a *Arena) Peak() int64 { return a.peak.Load() }

func (a *Arena) notePeak() {
	if counted := a.Counted(); counted > a.peak.Load() {
		a.peak.Store(counted)
	}
}

// Waste is about what spans take beyond their blocks. It takes no lock.
func (a *Arena) Waste() int64 { return a.usedPages.Load()*pageSize - a.Allocated() }

func (a *Arena) pointer(r Ref) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(a.bases[r.chunk()].Load()), r.offset())
}

// Bytes returns the first n bytes of a block.
func (h *Heap) Bytes(r Ref, n int) []byte {
	return (*[chunkSize]byte)(h.arena.pointer(r))[:n:n]
}

// Block returns a block whose size the caller does not know. Its length is the
// block's if that is at most MaxFine, and otherwise MaxBlock.
func (h *Heap) Block(r Ref) []byte {
	base := unsafe.Pointer(h.arena.bases[r.chunk()].Load())
	size := int((*fineSizes)(base)[r.offset()>>pageShift])
	if size == 0 {
		size = MaxBlock
	}
	return (*[chunkSize]byte)(unsafe.Add(base, r.offset()))[:size:size]
}

// Index returns where part lies in the memory of whole, or -1 if it lies elsewhere.
func Index(whole, part []byte) int {
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(part))) - uintptr(unsafe.Pointer(unsafe.SliceData(whole)))
	if len(part) > len(whole) || offset > uintptr(len(whole)-len(part)) {
		return -1
	}
	return int(offset)
}

// Words returns the first n 64-bit words of a block, which was allocated in whole words.
func Words[W ~uint64](h *Heap, r Ref, n int) []W {
	return unsafe.Slice((*W)(h.arena.pointer(r)), n)
}

// Prefetch starts to bring two cache lines, from r on, into the cache. Any Ref
// will do, even a stale or a false one.
func (h *Heap) Prefetch(r Ref) {
	address := uintptr(unsafe.Pointer(h.arena.bases[r.chunk()].Load())) + uintptr(r.offset())
	prefetch(address, address+cacheLine)
}

// PrefetchObject starts to bring a Go value that fills one cache line into the cache.
func PrefetchObject[T any](p *T) { prefetch(uintptr(unsafe.Pointer(p)), uintptr(unsafe.Pointer(p))) }
