package dict

import (
	"bytes"
	"maps"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shoal/internal/base/ensure"
	"shoal/internal/data/arena"
	"shoal/internal/data/pack"
	"shoal/internal/data/value"
)

func TestMain(m *testing.M) {
	ensure.SeedProperties()
	m.Run()
}

func newArena(t *testing.T) *arena.Arena {
	a := arena.New(1)
	t.Cleanup(func() {
		if left := a.Usage().Blocks; left != 0 {
			t.Errorf("%d bytes leaked", left)
		}
		_ = a.Close()
	})
	return a
}

func text(e pack.Element) string { return string(e.Text(new(pack.Digits))) }

func contents(v value.Value) map[string]string {
	var d Dict
	d.Open(&v, Pairs)
	all := map[string]string{}
	for r := range d.All() {
		all[text(r.Name())] += text(r.Value())
	}
	return all
}

func TestADictIsAMap(t *testing.T) {
	heap := newArena(t).Heap(0)
	texts := rapid.OneOf(rapid.StringMatching(`[-01a]{0,3}`), rapid.StringMatching(`[0-9]{0,24}`), rapid.Just(strings.Repeat("x", 200)))
	rapid.Check(t, func(t *rapid.T) {
		growth := Growth{MaxRecords: rapid.IntRange(0, 30).Draw(t, "records"), MaxLength: rapid.IntRange(20, 300).Draw(t, "length"), Heap: heap}
		var v value.Value
		defer func() {
			if v.Object != nil {
				v.Object.Free()
			}
		}()
		want, packed := map[string]string{}, true
		for range 60 {
			d := Dict{Growth: growth}
			d.Open(&v, Pairs)
			name, val := texts.Draw(t, "name"), texts.Draw(t, "value")
			_, had := want[name]
			if rapid.IntRange(0, 3).Draw(t, "action") == 0 {
				if delete(want, name); d.Delete([]byte(name)) != had || d.Find([]byte(name)) != nil {
					t.Fatalf("Delete(%q) went wrong", name)
				}
			} else {
				if want[name] = val; d.Put([]byte(name), []byte(val)) == had || text(d.Find([]byte(name)).Value()) != val {
					t.Fatalf("Put(%q) went wrong", name)
				}
				packed = packed && len(want) <= growth.MaxRecords && max(len(name), len(val)) <= growth.MaxLength
			}
			if d.Len() != len(want) || d.Packed() != packed {
				t.Fatalf("%d records, packed %t; want %d, %t", d.Len(), d.Packed(), len(want), packed)
			}
			d.Store(&v)
			v.Bytes = bytes.Clone(v.Bytes)
			d.Release()
			if got := contents(v); !maps.Equal(got, want) {
				t.Fatalf("holds %q, want %q", got, want)
			}
		}
	})
}

func number(i int) []byte { return strconv.AppendInt(nil, int64(i), 10) }

func TestALargeDictSurvivesChangesDuringAScanAndCompaction(t *testing.T) {
	const size, kept = 40_000, 10
	a := newArena(t)
	d := Dict{Growth: Growth{Heap: a.Heap(0)}}
	d.Open(&value.Value{}, Pairs)
	for i := range size {
		d.Put(number(i), number(-i))
	}
	defer d.table.Free()
	clone := d.table.Clone()
	defer clone.Free()

	seen, next := map[string]string{}, 0
	for cursor, more := uint64(0), true; more || next < size; more = more && cursor != 0 {
		if more {
			cursor = d.Scan(cursor, 50, func(r Record) { seen[text(r.Name())] = text(r.Value()) })
		}
		for end := min(size, next+200); next < end; next++ {
			if next%kept != 0 {
				d.Delete(number(next))
			}
		}
	}
	before := a.Usage().Spans
	a.Compact(0, func() {
		for cursor := d.table.Compact(0); cursor != 0; {
			cursor = d.table.Compact(cursor)
		}
	})
	if after := a.Usage().Spans; after >= before {
		t.Errorf("compaction left %d of %d bytes", after, before)
	}
	for i := 0; i < size; i += kept {
		if want := string(number(-i)); seen[string(number(i))] != want || text(d.Find(number(i)).Value()) != want {
			t.Fatalf("record %d was missed or lost", i)
		}
	}
	if n := len(contents(value.Value{Object: clone})); n != size || d.table.Size() > clone.Size()/(kept-1) {
		t.Errorf("the clone has %d records in %d bytes, and the dict has %d bytes", n, clone.Size(), d.table.Size())
	}
}
