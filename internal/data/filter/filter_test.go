package filter

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"shoal/internal/data/arena"
	"shoal/internal/data/value"
)

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

// newArena fails the test if a block is left at its end.
func newArena(tb testing.TB) *arena.Arena {
	a := arena.New(1)
	tb.Cleanup(func() {
		if left := a.Usage().Blocks; left != 0 && !tb.Failed() {
			tb.Errorf("%d bytes were never freed", left)
		}
		_ = a.Close()
	})
	return a
}

func item(prefix string, n int) []byte { return strconv.AppendInt([]byte(prefix), int64(n), 10) }

func contents(f Filter) []byte {
	all := f.Header()
	for offset, page := range f.Pages(0) {
		all = append(strconv.AppendInt(all, int64(offset), 10), page...)
	}
	return all
}

func TestBloomKeepsToItsErrorRate(t *testing.T) {
	heap := newArena(t).Heap(0)
	for _, rate := range []float64{0.25, 0.1, 0.01, 0.001} {
		for _, c := range []struct{ capacity, expansion, items int }{
			{1, 0, 1}, {10, 0, 10}, {100, 0, 100}, {50_000, 0, 50_000},
			{1, 2, 1<<12 - 1}, {100, 2, 51_100}, {500, 1, 10_000}, {10, 10, 11_110},
		} {
			b := must(NewBloom(heap, BloomOptions{rate, c.capacity, c.expansion}))
			offered := 0
			for ; b.Items() < c.items; offered++ {
				must(b.Add(item("in:", offered), MaxBytes))
			}
			for n := range offered {
				if !b.Has(item("in:", n)) {
					t.Fatalf("%v at %g lost item %d", c, rate, n)
				}
			}
			probes, wrong := int(400/rate), 0
			for n := range probes {
				if b.Has(item("out:", n)) {
					wrong++
				}
			}
			ratio := float64(wrong) / float64(probes) / rate
			t.Logf("%v at %g: %d tables, %.2f of the rate, %.1f bits an item", c, rate, b.Tables(), ratio, float64(8*b.end())/float64(c.items))
			if ratio > 1.3 || b.Capacity() != c.items {
				t.Errorf("%v at %g: %.2f times the rate, with a capacity of %d", c, rate, ratio, b.Capacity())
			}
			b.Free()
		}
	}
}

func TestCuckooKeepsToItsErrorRate(t *testing.T) {
	heap := newArena(t).Heap(0)
	for _, size := range []int{1, 2, 4, 7} {
		c := must(NewCuckoo(heap, CuckooOptions{4096, size, 20, 2}))
		for n := 0; c.Tables() < 4; n++ {
			must(0, c.Add(item("in:", n), MaxBytes))
		}
		const probes = 50_000
		wrong := 0
		for n := range probes {
			if c.Has(item("out:", n)) {
				wrong++
			}
		}
		if bound := probes * 3 * 2 * size / 255; wrong > bound*13/10 {
			t.Errorf("buckets of %d: %d false positives, where %d are promised", size, wrong, bound)
		}
		c.Free()
	}
}

func TestCuckooNeverLosesAnItem(t *testing.T) {
	heap := newArena(t).Heap(0)
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		o := CuckooOptions{2 + r.IntN(60), 1 + r.IntN(5), 1 + r.IntN(30), r.IntN(4)}
		c := must(NewCuckoo(heap, o))
		var held []int
		for step := range 3000 {
			if adding := r.IntN(10) < 8-5*(step/1000%2); adding || len(held) == 0 {
				n, before := r.IntN(2000), []byte(nil)
				if o.Expansion == 0 {
					before = contents(c)
				}
				if c.Add(item("", n), MaxBytes) == nil {
					held = append(held, n)
				} else if before != nil && !bytes.Equal(before, contents(c)) {
					t.Fatalf("seed %d: a refused addition changed the filter", seed)
				}
			} else if i := r.IntN(len(held)); c.Delete(item("", held[i])) {
				held = slices.Delete(held, i, i+1)
			} else {
				t.Fatalf("seed %d: lost %d", seed, held[i])
			}
			if step%500 == 0 {
				c.Shrink()
			}
		}
		if c.Items() != len(held) {
			t.Fatalf("seed %d: counts %d of %d", seed, c.Items(), len(held))
		}
		for _, n := range held {
			if !c.Delete(item("", n)) {
				t.Fatalf("seed %d: lost %d", seed, n)
			}
		}
		if c.Shrink(); c.Tables() != 1 || !bytes.Equal(contents(c), c.Header()) {
			t.Fatalf("seed %d: something is left in %d tables", seed, c.Tables())
		}
		c.Free()
	}
}

func samples(heap *value.Heap) map[value.Type]Filter {
	b, c := must(NewBloom(heap, BloomOptions{0.001, 5000, 3})), must(NewCuckoo(heap, CuckooOptions{4096, 3, 20, 4}))
	for n := range 20_500 {
		must(b.Add(item("", n), MaxBytes))
		must(0, c.Add(item("", n), MaxBytes))
	}
	return map[value.Type]Filter{value.Bloom: b, value.Cuckoo: c}
}

func TestCopiesAreExact(t *testing.T) {
	a := newArena(t)
	for kind, f := range samples(a.Heap(0)) {
		want := contents(f)
		copies := []Filter{Of(value.Value{Object: f.Clone()})}
		for _, limit := range []int{PageSize, 3 * PageSize, 1 << 20} {
			loaded := must(Open(a.Heap(0), kind, f.Header()))
			for chunk, cursor := NextChunk(nil, f, FirstCursor, limit); cursor != 0; chunk, cursor = NextChunk(nil, f, cursor, limit) {
				if err := LoadChunk(loaded, cursor, chunk); err != nil || len(chunk) > limit {
					t.Fatalf("%v: a chunk of %d bytes: %v", kind, len(chunk), err)
				}
			}
			copies = append(copies, loaded)
		}
		f.Free()
		for i, c := range copies {
			a.Compact(0, func() {
				for cursor := c.Compact(0); cursor != 0; {
					cursor = c.Compact(cursor)
				}
			})
			if !bytes.Equal(contents(c), want) {
				t.Errorf("%v: copy %d differs", kind, i)
			}
			c.Free()
		}
	}
}

func TestMemoryIsTakenAsItIsUsedAndAllCounted(t *testing.T) {
	a := newArena(t)
	b := must(NewBloom(a.Heap(0), BloomOptions{0.01, MaxCapacity, 2}))
	defer b.Free()
	if b.Size() > 2<<20 || b.FullSize() < 1<<30 {
		t.Errorf("takes %d bytes of %d", b.Size(), b.FullSize())
	}
	for n := range 20 {
		must(b.Add(item("", n), MaxBytes))
	}
	if blocks := int(a.Usage().Blocks); b.Size() != blocks+filterOverhead+tableOverhead || blocks < 100*PageSize {
		t.Errorf("counts %d bytes, and the arena %d", b.Size(), blocks)
	}
}

func TestGrowthEndsAtTheLimits(t *testing.T) {
	heap := newArena(t).Heap(0)
	for o, want := range map[BloomOptions]error{
		{0.01, 5, 0}: ErrFull, {0.01, 1, 1}: ErrTables, {MinErrorRate, 1, MaxExpansion}: ErrTooLarge,
	} {
		b := must(NewBloom(heap, o))
		var err error
		for n := 0; err == nil; n++ {
			_, err = b.Add(item("", n), MaxBytes)
		}
		if !errors.Is(err, want) {
			t.Errorf("%v: got %v, want %v", o, err, want)
		}
		b.Free()
	}
	for expansion, want := range map[int]error{0: ErrFull, 1: ErrTables, MaxExpansion: ErrTooLarge} {
		c := must(NewCuckoo(heap, CuckooOptions{2, 2, 20, expansion}))
		var err error
		for err == nil {
			err = c.Add([]byte("the same"), MaxBytes)
		}
		if !errors.Is(err, want) {
			t.Errorf("expansion %d: got %v, want %v", expansion, err, want)
		}
		c.Free()
	}
}

func TestAForgedHeaderOrChunkIsRefusedOrHarmless(t *testing.T) {
	heap := newArena(t).Heap(0)
	extremes := []uint64{0, 1, 3, 255, 256, 1025, 1 << 30, 1 << 40, maxField, 1 << 63, math.MaxUint64, math.Float64bits(math.NaN())}
	for kind, f := range samples(heap) {
		mark := string(f.Header()[:len(bloomMark)])
		sound, _ := parseHeader(f.Header(), mark)
		for i := range sound {
			for _, n := range extremes {
				forged := sound
				forged[i] = n
				opened, err := Open(heap, kind, forged.header(mark))
				if err != nil {
					continue
				}
				switch o := opened.(type) {
				case *Bloom:
					_, _ = o.Add(nil, MaxBytes)
				case *Cuckoo:
					_ = o.Add(nil, MaxBytes)
				}
				must(Open(heap, kind, opened.Header())).Free()
				opened.Free()
			}
		}
		before := contents(f)
		page, cursor := NextChunk(nil, f, FirstCursor, PageSize)
		for _, at := range []int{math.MinInt, -1, 0, 2, cursor - 1, cursor + 1, MaxBytes, math.MaxInt} {
			if LoadChunk(f, at, page) == nil || LoadChunk(f, at, nil) == nil || LoadChunk(f, at, page[:1]) == nil {
				t.Errorf("%v took a chunk at %d", kind, at)
			}
			NextChunk(nil, f, max(at, FirstCursor), PageSize)
		}
		if _, err := Open(heap, value.Bloom+value.Cuckoo-kind, f.Header()); err == nil || !bytes.Equal(before, contents(f)) {
			t.Errorf("%v opened as the other type, or changed", kind)
		}
		f.Free()
	}
}

// The sizes are part of the stored format, and must be the same on every processor.
func TestTablesKeepTheirSizes(t *testing.T) {
	for _, want := range []Layer{
		{1, 0, 0.25, 2, 5}, {100, 0, 0.005, 8, 167}, {1e6, 0, 0.01, 7, 1380016},
		{MaxCapacity, 0, 1e-6, 20, 1543882171}, {1000, 0, MinErrorRate, 67, 1520},
	} {
		if got := newLayer(want.Capacity, want.ErrorRate); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
