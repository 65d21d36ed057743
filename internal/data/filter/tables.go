package filter

import (
	"bytes"
	"iter"
	"sort"

	"shoal/internal/data/arena"
	"shoal/internal/data/journal"
	"shoal/internal/data/value"
)

// PageSize is the most that a page holds. A page takes memory from its first
// write, so that making or growing a huge filter stalls nobody.
const PageSize = 16 << 10

const (
	refSize = 8
	// The Go memory of a filter, and of each of its tables.
	filterOverhead = 160
	tableOverhead  = 80
)

var zeroPage [PageSize]byte

type table struct {
	// start is the table's offset in the filter.
	start, size int
	// pages lies in the block directory. A page that is 0 has never been written to.
	directory arena.Ref
	pages     []arena.Ref
}

// tables is the memory of a filter.
type tables struct {
	heap *value.Heap
	// pageSize is that of every page but a table's last.
	pageSize  int
	list      []table
	allocated int

	undo         *journal.Log[change]
	countsBefore [2]int
}

// Tables counts the sub-filters.
func (s *tables) Tables() int { return len(s.list) }

// Size is the memory that the filter takes now.
func (s *tables) Size() int { return s.GoSize() + s.allocated }

// GoSize implements value.GoSizer.
func (s *tables) GoSize() int { return filterOverhead + len(s.list)*tableOverhead }

// FullSize is about what Size comes to once every page has been written to.
func (s *tables) FullSize() int { return s.GoSize() + s.end() }

// Fits is as Filter says.
func (s *tables) Fits(room int) bool { return s.end() <= room }

func (s *tables) end() int {
	if len(s.list) == 0 {
		return 0
	}
	last := &s.list[len(s.list)-1]
	return last.start + last.size
}

func (s *tables) alloc(size int) arena.Ref {
	ref := s.heap.Alloc(size)
	clear(s.heap.Bytes(ref, size))
	s.allocated += arena.RoundUp(size)
	return ref
}

func (s *tables) free(ref arena.Ref, size int) {
	s.heap.Free(ref)
	s.allocated -= arena.RoundUp(size)
}

// push adds a table of zeros.
func (s *tables) push(size, room int) error {
	switch {
	case size > MaxBytes-s.end():
		return ErrTooLarge
	case !s.Fits(room - size):
		return ErrRoom
	}
	count := (size + s.pageSize - 1) / s.pageSize
	directory := s.alloc(count * refSize)
	s.list = append(s.list, table{s.end(), size, directory, arena.Words[arena.Ref](s.heap, directory, count)})
	s.save(change{kind: pushed})
	return nil
}

func (s *tables) pop() {
	if t := &s.list[len(s.list)-1]; s.undo != nil {
		s.undo.Add(change{kind: popped, table: *t})
	} else {
		s.freeTable(t)
	}
	s.list = s.list[:len(s.list)-1]
}

func (s *tables) freeTable(t *table) {
	for i, ref := range t.pages {
		if ref != 0 {
			s.free(ref, s.sizeOf(t, i))
		}
	}
	s.free(t.directory, len(t.pages)*refSize)
}

// Free returns the filter's memory.
func (s *tables) Free() {
	for len(s.list) > 0 {
		s.pop()
	}
}

func (s *tables) sizeOf(t *table, page int) int { return min(s.pageSize, t.size-page*s.pageSize) }

// read returns n bytes of one page, which must not be written to.
func (s *tables) read(t *table, offset, n int) []byte {
	page, at := offset/s.pageSize, offset%s.pageSize
	if t.pages[page] == 0 {
		return zeroPage[:n]
	}
	return s.heap.Bytes(t.pages[page], at+n)[at:]
}

// edit is read for bytes that will be written to.
func (s *tables) edit(t *table, offset, n int) []byte {
	if page := offset / s.pageSize; t.pages[page] == 0 {
		t.pages[page] = s.alloc(s.sizeOf(t, page))
		s.save(change{kind: allocatedPage, offset: t.start + offset})
	} else if s.undo != nil {
		s.undo.Add(change{kind: wrote, offset: t.start + offset, before: s.undo.Copy(s.read(t, offset, n))})
	}
	return s.read(t, offset, n)
}

func (s *tables) clone() tables {
	c := tables{heap: s.heap, pageSize: s.pageSize}
	for _, t := range s.list {
		_ = c.push(t.size, MaxBytes) // It fitted once.
	}
	for offset, page := range s.Pages(0) {
		t := c.tableAt(offset)
		copy(c.edit(t, offset-t.start, len(page)), page)
	}
	return c
}

// indexAt returns the table that holds an offset, or their number if none does.
func (s *tables) indexAt(offset int) int {
	return sort.Search(len(s.list), func(i int) bool { return offset < s.list[i].start+s.list[i].size })
}

func (s *tables) tableAt(offset int) *table { return &s.list[s.indexAt(offset)] }

// Pages is as Filter says.
func (s *tables) Pages(from int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i := s.indexAt(from); i < len(s.list); i++ {
			t := &s.list[i]
			for n := (max(from, t.start) - t.start + s.pageSize - 1) / s.pageSize; n < len(t.pages); n++ {
				if t.pages[n] == 0 {
					continue
				}
				page := s.heap.Bytes(t.pages[n], s.sizeOf(t, n))
				if !bytes.Equal(page, zeroPage[:len(page)]) && !yield(t.start+n*s.pageSize, page) {
					return
				}
			}
		}
	}
}

func (s *tables) isBoundary(offset int) bool {
	return offset == s.end() || (offset-s.tableAt(offset).start)%s.pageSize == 0
}

// Load is as Filter says. It takes only whole pages, so memory follows the bytes that arrive.
func (s *tables) Load(offset int, pages []byte) error {
	if len(pages) == 0 || !within(offset, 0, s.end()-len(pages)) || !s.isBoundary(offset) || !s.isBoundary(offset+len(pages)) {
		return ErrPages
	}
	for len(pages) > 0 {
		t := s.tableAt(offset)
		at := offset - t.start
		n := copy(s.edit(t, at, s.sizeOf(t, at/s.pageSize)), pages)
		offset, pages = offset+n, pages[n:]
	}
	return nil
}

// Compact is as value.Compactable says. The cursor is an offset.
func (s *tables) Compact(cursor uint64) (next uint64) {
	const step = 64 // pages, which is 1 MiB to copy at most
	offset := int(cursor)
	for range step {
		if offset >= s.end() {
			return 0
		}
		t := s.tableAt(offset)
		page := (offset - t.start) / s.pageSize
		if page == 0 {
			t.directory = s.heap.Relocate(t.directory)
			t.pages = arena.Words[arena.Ref](s.heap, t.directory, len(t.pages))
		}
		if t.pages[page] != 0 {
			t.pages[page] = s.heap.Relocate(t.pages[page])
		}
		offset = t.start + page*s.pageSize + s.sizeOf(t, page)
	}
	return uint64(offset)
}
