package arena

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func newArena(t *testing.T) *Arena {
	t.Helper()
	a := New(2)
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func TestClassesFitAndWasteLittle(t *testing.T) {
	lastClass, lastSize := -1, 0
	for n := 1; n <= maxClassSize; n++ {
		class, size := classOf(n)
		if size < n || size-n > max(7, n/16) || size%4 != 0 || n%8 == 0 && size%8 != 0 || n > 4 && n <= MaxFine && size-n > 3 {
			t.Fatalf("%d bytes get a block of %d", n, size)
		}
		if size != lastSize {
			lastClass, lastSize = lastClass+1, size
		}
		if class != lastClass {
			t.Fatalf("%d bytes are in class %d, want %d", n, class, lastClass)
		}
	}
	if lastClass != classes-1 {
		t.Errorf("the last class is %d of %d", lastClass, classes)
	}
}

type block struct {
	ref  Ref
	size int
	fill byte
}

func (b block) check(t *testing.T, h *Heap) {
	t.Helper()
	if bytes.Count(h.Bytes(b.ref, b.size), []byte{b.fill}) != b.size {
		t.Fatalf("a block of %d bytes was overwritten", b.size)
	}
}

func (b block) checkLength(t *testing.T, h *Heap) {
	t.Helper()
	want := MaxBlock
	if b.size <= MaxFine {
		want = RoundUp(b.size)
	}
	if got := len(h.Block(b.ref)); got != want {
		t.Fatalf("a block of %d bytes has length %d, want %d", b.size, got, want)
	}
}

func fill(h *Heap, size int, with byte) block {
	b := block{h.Alloc(size), size, with}
	copy(h.Bytes(b.ref, size), bytes.Repeat([]byte{with}, size))
	return b
}

func TestBlocksNeverOverlap(t *testing.T) {
	a, random := newArena(t), rand.New(rand.NewPCG(1, 1))
	var live []block
	for i := range 20000 {
		h := a.Heap(i)
		if len(live) > 0 && random.IntN(100) < 48 {
			j := random.IntN(len(live))
			live[j].check(t, h)
			live[j].checkLength(t, h)
			h.Free(live[j].ref)
			live[j], live = live[len(live)-1], live[:len(live)-1]
		} else {
			live = append(live, fill(h, 1+random.IntN(1<<random.IntN(22)), byte(i)))
		}
		if i%1000 == 0 {
			a.Trim()
		}
	}
	for _, b := range live {
		b.check(t, a.Heap(0))
		a.Heap(0).Free(b.ref)
	}
	if left := a.Usage().Blocks; left != 0 {
		t.Errorf("%d bytes are still allocated", left)
	}
}

func TestBlocksSpillIntoAnotherChunk(t *testing.T) {
	h := newArena(t).Heap(0)
	first, second := h.Alloc(MaxBlock), h.Alloc(MaxBlock)
	h.Bytes(first, MaxBlock)[MaxBlock-1], h.Bytes(second, 1)[0] = 1, 2
	if first.chunk() == second.chunk() || h.Bytes(first, MaxBlock)[MaxBlock-1] != 1 {
		t.Errorf("blocks %x and %x overlap", first, second)
	}
}

func TestCompactionReturnsSparsePages(t *testing.T) {
	a := newArena(t)
	h := a.Heap(0)
	var all, kept []block
	for i := range 100000 {
		all = append(all, fill(h, 100, byte(i)))
	}
	for i, b := range all {
		if i%10 == 0 {
			kept = append(kept, b)
		} else {
			h.Free(b.ref)
		}
	}
	a.Compact(1, func() {
		for i := range kept {
			kept[i].ref = h.Relocate(kept[i].ref)
		}
	})
	a.Trim()
	a.Trim()
	for _, b := range kept {
		b.check(t, h)
	}
	if u := a.Usage(); u.Resident > u.Blocks+2*pageSize {
		t.Errorf("%d bytes of blocks keep %d resident", u.Blocks, u.Resident)
	}
}

func TestSettlingLeavesNoHoles(t *testing.T) {
	a := newArena(t)
	h := a.Heap(0)
	var kept, passing []block
	for i := range 60000 {
		kept, passing = append(kept, fill(h, 84, byte(i))), append(passing, fill(h, 40, 0))
	}
	for _, b := range passing {
		h.Free(b.ref)
	}
	a.Trim()
	a.Settle(MaxBlock, func() { t.Error("it walked for less than it was told") })
	a.Settle(1, func() {}) // a walk that reaches nothing must leave the spans usable
	a.Settle(1, func() {
		for i := range kept {
			kept[i].ref = h.Relocate(kept[i].ref)
		}
	})
	var highest uint64
	for _, b := range append(kept, fill(h, 84, 1)) {
		b.check(t, h)
		highest = max(highest, b.ref.offset())
	}
	if blocks := uint64(a.Usage().Blocks); highest > blocks+4*pageSize {
		t.Errorf("%d bytes of blocks reach up to %d", blocks, highest)
	}
}
