package lua

import (
	"math"
	"math/bits"
)

// Table has an array for the keys from 1 up, and a hash with chains for the others.
// Programs come to depend on what the manual leaves open: the length of a table with
// holes, and the order of next. Both follow from when the parts grow and where a key
// lands, so in those it does as the reference implementation does.
type Table struct {
	array []Value
	nodes []node // a power of two, or none
	meta  *Table
	self  Value
	// spare is the number of nodes, from the first, that may never have had a key.
	spare int32
	guard guard
}

// node keeps its key when its value becomes nil, so that a traversal can go on from it.
type node struct {
	key, value Value
	next       int32 // counts from 1, and 0 ends the chain
}

// guard says what a write to a table must look out for.
type guard uint8

const (
	young guard = iota
	// old tables outlast the run.
	old
	frozen
)

// The largest parts that a vacant slot keeps.
const warmArray, warmNodes = 64, 32

// NewTable returns a table with room for so many elements and fields.
func (s *State) NewTable(elements, fields int) *Table {
	fields = nodesFor(fields)
	s.charge(tableSize + elements*valueSize + fields*nodeSize)
	slot, t := s.tables.take()
	t.self, t.spare = object(tagTable, slot), int32(fields)
	if elements > 0 {
		t.array = blank(t.array, elements)
	}
	if fields > 0 {
		t.nodes = blank(t.nodes, fields)
	}
	return t
}

func nodesFor(fields int) int {
	if fields <= 1 {
		return fields
	}
	return 1 << bits.Len(uint(fields-1))
}

// blank returns n zeros, in the same memory if they fit it.
func blank[T any](former []T, n int) []T {
	if n > cap(former) || cap(former) > max(n, warmArray) {
		return make([]T, n)
	}
	clear(former[:n])
	return former[:n]
}

func (s *State) releaseTable(slot uint32) {
	t := s.tables.items[slot]
	if cap(t.array) > warmArray || cap(t.nodes) > warmNodes || t.meta != nil || !s.tables.warm(slot) {
		*t = Table{}
	}
	t.array, t.nodes, t.guard = t.array[:0], t.nodes[:0], young
}

func (t *Table) size() int { return tableSize + len(t.array)*valueSize + len(t.nodes)*nodeSize }

// Table returns v's table, or nil if it is none.
func (s *State) Table(v Value) *Table {
	if v.tag() != tagTable {
		return nil
	}
	return s.tables.items[v.slot()]
}

// Value returns the table as a value.
func (t *Table) Value() Value { return t.self }

// Freeze makes it an error to change the table, and returns it.
func (t *Table) Freeze() Value {
	t.guard = frozen
	return t.self
}

// SetMetatable gives a new table its metatable.
func (t *Table) SetMetatable(meta *Table) { t.meta = meta }

// Elements returns the array part, through which a new table may be filled.
func (t *Table) Elements() []Value { return t.array }

// HasFields reports whether the table may have keys beyond its Elements.
func (t *Table) HasFields() bool { return len(t.nodes) > 0 }

// Field returns the value of a key that Name has made.
func (t *Table) Field(name Value) Value {
	nodes := t.nodes
	for i := name.hash() & (len(nodes) - 1); uint(i) < uint(len(nodes)); i = int(nodes[i].next) - 1 {
		if nodes[i].key == name {
			return nodes[i].value
		}
	}
	return Nil
}

// home returns where a key's chain starts. There must be nodes.
func (t *Table) home(key Value) int {
	mask := len(t.nodes) - 1
	switch tag := key.tag(); {
	case tag == tagName:
		return key.hash() & mask
	case tag >= tagNumber:
		return int((uint32(^key) + uint32(^key>>32)) % uint32(mask|1))
	case tag == tagPlain:
		return int(key-False) & 1 & mask
	}
	return int(key.slot()) & mask
}

// find returns the node of a normal key, or -1.
func (t *Table) find(key Value) int {
	if len(t.nodes) == 0 {
		return -1
	}
	i := t.home(key)
	for i >= 0 && t.nodes[i].key != key {
		i = int(t.nodes[i].next) - 1
	}
	return i
}

// place returns a key's index in the array, if it has one.
func (t *Table) place(key Value) (int, bool) {
	i := int(key.Float())
	return i - 1, uint(i-1) < uint(len(t.array)) && Int(i) == key
}

// At returns t[i].
func (t *Table) At(i int) Value {
	if uint(i-1) < uint(len(t.array)) {
		return t.array[i-1]
	}
	return t.hashed(Int(i))
}

func (t *Table) hashed(key Value) Value {
	if i := t.find(key); i >= 0 {
		return t.nodes[i].value
	}
	return Nil
}

// normal returns the one form that equal keys have.
func (s *State) normal(key Value) Value {
	if key.tag() == tagText {
		return s.intern(key)
	} else if key == ^Value(signBit) {
		return Int(0)
	}
	return key
}

// RawGet returns t[key], without metamethods.
func (s *State) RawGet(t *Table, key Value) Value {
	if i, ok := t.place(key); ok {
		return t.array[i]
	}
	return t.hashed(s.normal(key))
}

const readOnly = "Attempt to modify a readonly table"

// admit must precede the storing of v in t.
func (s *State) admit(t *Table, v Value) {
	if t.guard == frozen {
		s.raise(readOnly)
	}
	s.escaped = s.escaped || t.guard == old && v.isObject()
}

// RawSet sets t[key], without metamethods.
func (s *State) RawSet(t *Table, key, value Value) {
	if t.guard != young {
		s.admit(t, value)
	}
	if i, ok := t.place(key); ok {
		t.array[i] = value
		return
	}
	key = s.normal(key)
	if i := t.find(key); i >= 0 && key != Nil {
		s.escaped = s.escaped || t.guard == old && t.nodes[i].value == Nil
		t.nodes[i].value = value
		return
	}
	s.checkKey(key)
	s.escaped = s.escaped || t.guard == old
	if !t.insert(key, value) {
		s.rehash(t, key)
		t.put(key, value)
	}
}

func (s *State) checkKey(key Value) {
	if key == Nil {
		s.raise("table index is nil")
	} else if key.IsNumber() && math.IsNaN(key.Float()) {
		s.raise("table index is NaN")
	}
}

// put adds a key for which there is room.
func (t *Table) put(key, value Value) {
	if key.IsNumber() {
		if i, ok := t.place(key); ok {
			t.array[i] = value
			return
		}
	}
	t.insert(key, value)
}

// insert adds a node, if one is left. A key always gets its home from a key of
// another chain, which is Brent's variation.
func (t *Table) insert(key, value Value) bool {
	nodes := t.nodes
	if len(nodes) == 0 {
		return false
	}
	at := t.home(key)
	if nodes[at].value != Nil {
		for t.spare > 0 && nodes[t.spare-1].key != Nil {
			t.spare--
		}
		if t.spare == 0 {
			return false
		}
		free := int(t.spare) - 1
		if before := t.home(nodes[at].key); before == at {
			nodes[free].next, nodes[at].next = nodes[at].next, t.spare
			at = free
		} else {
			for int(nodes[before].next)-1 != at {
				before = int(nodes[before].next) - 1
			}
			nodes[before].next, nodes[free] = t.spare, nodes[at]
			nodes[at].next = 0
		}
	}
	nodes[at].key, nodes[at].value = key, value
	return true
}

// arrayBits bounds the keys that an array may hold.
const arrayBits = 26

// census counts a table's keys. Of the whole numbers, it counts those up to each power of two
// and above the one before.
type census struct {
	all, whole int
	upTo       [arrayBits + 1]int32
}

func (c *census) add(key Value) {
	c.all++
	if i := int(key.Float()); key.IsNumber() && uint(i-1) < 1<<arrayBits && Int(i) == key {
		c.upTo[bits.Len(uint(i-1))]++
		c.whole++
	}
}

// rehash makes room for one more key. The array becomes the largest power of two
// that is over half full.
func (s *State) rehash(t *Table, key Value) {
	var c census
	c.add(key)
	for i, v := range t.array {
		if v != Nil {
			c.upTo[bits.Len(uint(i))]++
			c.all++
			c.whole++
		}
	}
	for i := range t.nodes {
		if t.nodes[i].value != Nil {
			c.add(t.nodes[i].key)
		}
	}
	elements, inArray := 0, 0
	for power, sum := 0, 0; power <= arrayBits && 1<<power/2 < c.whole; power++ {
		if sum += int(c.upTo[power]); sum > 1<<power/2 {
			elements, inArray = 1<<power, sum
		}
	}
	s.resize(t, elements, nodesFor(c.all-inArray))
}

func (s *State) resize(t *Table, elements, fields int) {
	s.steps -= len(t.array)/4 + len(t.nodes)
	if more := (elements-len(t.array))*valueSize + (fields-len(t.nodes))*nodeSize; more > 0 {
		s.charge(more)
	} else {
		s.used += more
	}
	array, nodes := t.array, t.nodes
	if len(nodes) <= len(s.moving) {
		nodes = s.moving[:copy(s.moving[:], nodes)]
	} else {
		t.nodes = nil
	}
	t.nodes, t.spare = blank(t.nodes, fields), int32(fields)
	if elements > cap(array) || elements < len(array) {
		t.array = make([]Value, elements, max(elements, 4))
		copy(t.array, array)
	} else {
		t.array = array[:elements]
		clear(t.array[len(array):])
	}
	for i := elements; i < len(array); i++ {
		if array[i] != Nil {
			t.insert(Int(i+1), array[i])
		}
	}
	for i := len(nodes) - 1; i >= 0; i-- {
		if nodes[i].value != Nil {
			t.put(nodes[i].key, nodes[i].value)
		}
	}
}

// Len returns #t: some index that has a value while the next has none.
func (t *Table) Len() int {
	present, absent := 0, len(t.array)
	if absent > 0 && t.array[absent-1] == Nil {
		for absent-present > 1 {
			if middle := (present + absent) >> 1; t.array[middle-1] == Nil {
				absent = middle
			} else {
				present = middle
			}
		}
		return present
	}
	if len(t.nodes) == 0 {
		return absent
	}
	return t.lenOfHash()
}

func (t *Table) lenOfHash() int {
	present, absent := len(t.array), len(t.array)+1
	for t.At(absent) != Nil {
		if present, absent = absent, 2*absent; absent > 1<<53 {
			return present // beyond which a double cannot count
		}
	}
	for absent-present > 1 {
		if middle := (present + absent) >> 1; t.At(middle) == Nil {
			absent = middle
		} else {
			present = middle
		}
	}
	return present
}

// Next returns the first entry at or after a cursor, which starts at 0, and the
// cursor that follows it. At the end the key is Nil, and the cursor is past all places.
func (t *Table) Next(cursor int) (_ int, key, value Value) {
	for ; cursor < len(t.array); cursor++ {
		if v := t.array[cursor]; v != Nil {
			return cursor + 1, Int(cursor + 1), v
		}
	}
	for i := cursor - len(t.array); i < len(t.nodes); i++ {
		if n := &t.nodes[i]; n.value != Nil {
			return len(t.array) + i + 1, n.key, n.value
		}
	}
	return len(t.array) + len(t.nodes), Nil, Nil
}

// next is Next from a key.
func (s *State) next(t *Table, after Value) (key, value Value) {
	i, ok := t.place(after)
	if after == Nil {
		i = -1
	} else if !ok {
		if i = t.find(s.normal(after)); i < 0 {
			s.raise("invalid key to 'next'")
		}
		i += len(t.array)
	}
	end, key, value := t.Next(i + 1)
	s.steps -= (end - i) >> 2
	return key, value
}

// Count returns the number of entries.
func (t *Table) Count() (n int) {
	for cursor, key, _ := t.Next(0); key != Nil; cursor, key, _ = t.Next(cursor) {
		n++
	}
	return n
}
