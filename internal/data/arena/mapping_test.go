package arena

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestARefusedMappingIsToldOfWhileThereIsRoom(t *testing.T) {
	a := newArena(t)
	a.chunkPages = leastChunk / pageSize
	if err := a.MapAhead(); err != nil {
		t.Fatal(err)
	}
	a.mmap = func(int) ([]byte, error) { return nil, unix.ENOMEM }
	if err := a.Reserve(2 * leastChunk); !errors.Is(err, unix.ENOMEM) || a.Exhausted() != nil {
		t.Fatalf("a block that needs a chunk of its own gave %v, and then %v", err, a.Exhausted())
	}
	for a.Exhausted() == nil {
		a.Heap(0).Alloc(pageSize)
	}
	if err := a.Reserve(1); !errors.Is(err, unix.ENOMEM) {
		t.Errorf("got %v", err)
	}
	for range a.chunkPages / 3 { // what is under way goes on
		a.Heap(0).Alloc(pageSize)
	}

	a.mmap = mmap
	if a.Trim(); a.Reserve(2*leastChunk) != nil {
		t.Fatalf("it has not recovered: %v", a.Exhausted())
	}
	large := a.Heap(0).Alloc(2 * leastChunk)
	a.Heap(0).Bytes(large, 2*leastChunk)[2*leastChunk-1] = 1
	a.Heap(0).Free(large)
	a.Trim()
	a.Trim()
	if u := a.Usage(); u.Resident != u.Spans {
		t.Errorf("free pages were kept: %+v", u)
	}
}
