package arena

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Alloc cannot fail, so the arena maps address space ahead of need, and tells of a
// refusal while half a chunk is left for the commands that are under way.

const (
	// smallStart is how much of a chunk uses small pages, so that a nearly empty
	// node stays small.
	smallStart    = 4 << 20
	leastChunk    = hugeRegion
	hugeRegion    = 64 << 20
	chunksInLimit = 32
)

var errLargest = errors.New("the keyspace has reached its largest size: add a shard")

func mmap(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
}

// usualChunkPages makes chunks smaller under "ulimit -v", which the Go heap must fit in too.
func usualChunkPages() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil {
		return pagesPerChunk
	}
	return int(min(max(limit.Cur/chunksInLimit, leastChunk), chunkSize)) / pageSize
}

// addChunk maps address space for at least that many pages. They become memory only
// as they are touched.
func (a *Arena) addChunk(least int) error {
	if a.mapped == maxChunks {
		return errLargest
	}
	// The first page holds the sizes. The page past the end lets a reader without a
	// lock overshoot a block.
	pages := max(a.chunkPages, 1+least)
	memory, err := a.mmap((pages + 1) * pageSize)
	if err != nil {
		return fmt.Errorf("cannot map %d MiB for keys (check ulimit -v, vm.overcommit_memory and vm.max_map_count): %w", pages*pageSize>>20, err)
	}
	c := &chunk{memory: memory, pages: pages, first: Ref(a.mapped) << (chunkShift - unitShift)}
	c.used.set(0, 1) // and so no block has the zero Ref
	c.sizes = (*fineSizes)(unsafe.Pointer(&memory[0]))
	adviseHuge(memory[smallStart:])
	a.chunks[a.mapped] = c
	a.bases[a.mapped].Store(&memory[0])
	a.mapped, a.capacity = a.mapped+1, a.capacity+pages
	return nil
}

// MapAhead maps a chunk if little is left, and returns Exhausted.
func (a *Arena) MapAhead() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.mapAhead()
	return a.Exhausted()
}

func (a *Arena) mapAhead() {
	if a.capacity-int(a.usedPages.Load()) < a.chunkPages/2 {
		if err := a.addChunk(0); err != nil {
			failure := err // so that only a failure allocates
			a.exhausted.Store(&failure)
			return
		}
	}
	if a.exhausted.Load() != nil {
		a.exhausted.Store(nil)
	}
}

// Exhausted returns why nothing more should be allocated, or nil. It takes no lock.
func (a *Arena) Exhausted() error {
	if failure := a.exhausted.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Reserve is Exhausted that also maps what a block of n bytes would need.
func (a *Arena) Reserve(n int) error {
	if err := a.Exhausted(); err != nil || n <= maxClassSize {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	_, _, err := a.place(RoundUp(min(n, MaxBlock)) / pageSize)
	return err
}
