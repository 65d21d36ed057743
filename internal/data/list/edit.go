package list

import (
	"bytes"

	"shoal/internal/data/pack"
)

// Push adds an element at the head or the tail.
func (l *List) Push(text []byte, tail bool) {
	if tail {
		l.Insert(l.elements, text)
	} else {
		l.Insert(0, text)
	}
}

// Insert makes text element i.
func (l *List) Insert(i int, text []byte) {
	size := recordSize(pack.Size(text))
	c, offset := l.placeFor(i, size)
	if need := c.used() + size; need > len(c.memory) {
		// A chunk doubles, so that a short list is small and a long one seldom copies.
		capacity := min(2*need, l.limit.bytes())
		if l.chunks > 2 && l.limit < 0 && (i == 0 || i == l.elements) {
			capacity = l.limit.bytes()
		}
		offset -= c.start
		l.reallocate(c, max(need, capacity))
	}
	writeRecord(c.open(offset, size), text)
	c.count++
	if l.elements++; l.undo != nil {
		l.saveInsert(i)
	}
}

// placeFor returns a chunk that the limit lets take a record as element i, and the offset there.
func (l *List) placeFor(i, size int) (c *chunk, offset int) {
	if l.chunks == 0 {
		return l.insertChunk(0), 0
	}
	takes := func(c *chunk) bool { return l.limit.fits(c.used()+size, c.count+1) }
	at := l.Seek(i)
	switch c = at.chunk; {
	case takes(c):
		return c, at.offset
	case at.offset == c.end:
		return l.insertChunk(at.number + 1), 0
	case at.offset != c.start:
		_, within := l.locate(i)
		l.split(at.number, at.offset, within)
		return l.placeFor(i, size)
	case at.number > 0 && takes(l.at(at.number-1)):
		c = l.at(at.number - 1)
		return c, c.end
	}
	return l.insertChunk(at.number), 0
}

// split moves the records of a chunk from offset on, all but the first kept, to a new one.
func (l *List) split(number, offset, kept int) {
	rest := l.insertChunk(number + 1)
	c := l.at(number)
	*rest = chunk{memory: c.memory, start: offset, end: c.end, count: c.count - kept}
	l.reallocate(rest, rest.used())
	c.end, c.count = offset, kept
	l.reallocate(c, c.used())
}

// Set replaces element i.
func (l *List) Set(i int, text []byte) {
	l.cut(i, 1)
	l.Insert(i, text)
}

// cut removes n elements from i on.
func (l *List) cut(i, n int) {
	for n > 0 {
		number, within := l.locate(i)
		taken := min(n, l.at(number).count-within)
		l.cutChunk(i, number, within, taken)
		n -= taken
	}
}

// cutChunk removes n elements of one chunk, the first of which is element i of the list.
func (l *List) cutChunk(i, number, within, n int) {
	c := l.at(number)
	if l.elements -= n; n == c.count {
		if l.undo != nil {
			l.saveRemoval(i, n, c.bytes())
			l.undo.Own(c.ref)
			l.owned, c.ref = l.owned-len(c.memory), 0
		}
		l.removeChunks(number, 1)
		return
	}
	var to int
	from := c.offsetOf(within)
	if n == 1 {
		to = c.after(from)
	} else {
		to = c.offsetOf(within + n)
	}
	if l.undo != nil {
		l.saveRemoval(i, n, l.undo.Copy(c.memory[from:to]))
	}
	c.cut(from, to, n)
}

// Drop removes n elements from the head or the tail.
func (l *List) Drop(n int, tail bool) {
	if !tail {
		l.cut(0, n)
		return
	}
	for n > 0 {
		count := l.at(l.chunks - 1).count
		taken := min(n, count)
		l.cutChunk(l.elements-taken, l.chunks-1, count-taken, taken)
		n -= taken
	}
}

// Remove removes up to limit elements that equal text, those nearest to the head
// or the tail, and returns how many.
func (l *List) Remove(text []byte, limit int, tail bool) (removed int) {
	wanted := pack.Append(nil, text)
	first, last, passed := l.chunks, -1, 0
	for i := 0; i < l.chunks && removed < limit; i++ {
		number, index := i, passed
		if tail {
			number = l.chunks - 1 - i
			index = l.elements - removed - passed - l.at(number).count
		}
		c := l.at(number)
		var saved *splice
		if l.undo != nil && c.has(wanted) {
			saved = l.saveRemoval(index, c.count, l.undo.Copy(c.bytes()))
		}
		if n := c.remove(wanted, limit-removed, tail); n > 0 {
			removed, first, last = removed+n, min(first, number), max(last, number)
		}
		if passed += c.count; saved != nil {
			saved.added = c.count
		}
	}
	if l.elements -= removed; removed > 0 {
		l.merge(max(0, first-1), min(last+2, l.chunks))
	}
	return removed
}

func (c *chunk) has(wanted pack.Element) bool {
	for offset := c.start; offset < c.end; offset = c.after(offset) {
		if bytes.HasPrefix(c.memory[offset:c.end], wanted) {
			return true
		}
	}
	return false
}

func (c *chunk) remove(wanted pack.Element, limit int, tail bool) (removed int) {
	matches := func(offset int) bool { return bytes.HasPrefix(c.memory[offset:c.end], wanted) }
	from := c.start
	if tail {
		from = c.end
		for found := 0; from > c.start && found < limit; {
			if from = c.before(from); matches(from) {
				found++
			}
		}
	}
	to := from
	for from < c.end && removed < limit {
		next := c.after(from)
		if matches(from) {
			removed++
		} else {
			to += copy(c.memory[to:], c.memory[from:next])
		}
		from = next
	}
	c.cut(to, from, removed)
	return removed
}

// merge joins neighbours among chunks [from, to) while they fit, which drops the empty ones.
func (l *List) merge(from, to int) {
	kept := from
	for i := from; i < to; i++ {
		c := l.at(i)
		if c.count == 0 {
			l.release(c)
			continue
		}
		if into := l.at(kept - 1); kept > from && l.limit.fits(into.used()+c.used(), into.count+c.count) {
			if into.end+c.used() > len(into.memory) {
				l.reallocate(into, max(into.used()+c.used(), min(2*into.used(), l.limit.bytes())))
			}
			into.end += copy(into.memory[into.end:], c.bytes())
			into.count += c.count
			l.release(c)
			continue
		}
		*l.at(kept), *c = *c, *l.at(kept)
		kept++
	}
	l.removeChunks(kept, to-kept)
}
