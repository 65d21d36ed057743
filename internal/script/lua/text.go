package lua

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// text is a string's object.
type text struct {
	bytes []byte
	// name is the interned string with these bytes, which may be this one, or else Nil.
	name Value
	old  bool
}

// The largest buffers that a vacant slot keeps.
const warmText, coldText = 1024, 32

// newText returns a string whose bytes the caller must fill.
func (s *State) newText(size int) (Value, []byte) {
	s.charge(textSize + size)
	slot, t := s.texts.take()
	if size <= cap(t.bytes) {
		t.bytes = t.bytes[:size]
	} else {
		t.bytes = make([]byte, size, (size+coldText-1)&^(coldText-1))
	}
	return object(tagText, slot), t.bytes
}

func (s *State) releaseText(slot uint32) {
	t := s.texts.items[slot]
	if t.name != Nil && t.name.slot() == slot {
		s.forget(t.name)
	}
	t.name, t.old = Nil, false
	if size := cap(t.bytes); size > coldText && (size > warmText || !s.texts.warm(slot)) {
		t.bytes = nil
	}
}

// String makes a string of a copy of b.
func (s *State) String(b []byte) Value {
	v, room := s.newText(len(b))
	copy(room, b)
	return v
}

// Text is String for a Go string.
func (s *State) Text(text string) Value {
	v, room := s.newText(len(text))
	copy(room, text)
	return v
}

// Bytes returns a string's own bytes. They must not be changed, and last as long as it does.
func (s *State) Bytes(v Value) []byte { return s.texts.items[v.slot()].bytes }

// Name is String for one that will be a key. Table.Field takes only such a string.
func (s *State) Name(b []byte) Value { return s.hashedName(b, hashOf(b)) }

func (s *State) hashedName(b []byte, hash int) Value {
	if name := s.findName(b, hash); name != Nil {
		return name
	}
	return s.addName(s.String(b).slot(), hash)
}

// intern returns the name of a text.
func (s *State) intern(v Value) Value {
	t := s.texts.items[v.slot()]
	if t.name != Nil {
		return t.name
	}
	hash := hashOf(t.bytes)
	s.steps -= len(t.bytes) >> 4
	if t.name = s.findName(t.bytes, hash); t.name == Nil {
		return s.addName(v.slot(), hash)
	}
	s.escaped = s.escaped || t.old
	return t.name
}

// findName probes the set of names, which is at most half full.
func (s *State) findName(b []byte, hash int) Value {
	mask := len(s.names) - 1
	for i := hash & mask; ; i = (i + 1) & mask {
		name := s.names[i]
		if name == Nil || name.hash() == hash && bytes.Equal(s.Bytes(name), b) {
			return name
		}
		s.steps--
	}
}

func nameOf(slot uint32, hash int) Value { return object(tagName, slot) | Value(hash)<<slotBits }

func (s *State) addName(slot uint32, hash int) Value {
	if s.nameCount++; 2*s.nameCount > len(s.names) {
		former := s.names
		s.names = make([]Value, 2*len(former))
		for _, name := range former {
			if name != Nil {
				s.placeName(name)
			}
		}
	}
	name := nameOf(slot, hash)
	s.texts.items[slot].name = name
	s.placeName(name)
	return name
}

func (s *State) placeName(name Value) {
	mask := len(s.names) - 1
	i := name.hash() & mask
	for s.names[i] != Nil {
		i = (i + 1) & mask
	}
	s.names[i] = name
}

// forget removes a name, and moves those behind it up so that probes still find them.
func (s *State) forget(name Value) {
	names, mask := s.names, len(s.names)-1
	hole := name.hash() & mask
	for names[hole] != name {
		hole = (hole + 1) & mask
	}
	for i := (hole + 1) & mask; names[i] != Nil; i = (i + 1) & mask {
		if (i-names[i].hash())&mask >= (i-hole)&mask {
			names[hole], hole = names[i], i
		}
	}
	names[hole] = Nil
	s.nameCount--
}

// hashOf is the low bits of MurmurHash3, seeded with the length. That is the hash of
// Valkey's Lua, and it decides the order of a table's fields.
func hashOf(b []byte) int {
	scramble := func(k uint32) uint32 { return bits.RotateLeft32(k*0xcc9e2d51, 15) * 0x1b873593 }
	size := uint32(len(b))
	h := size
	for ; len(b) >= 4; b = b[4:] {
		h = bits.RotateLeft32(h^scramble(binary.LittleEndian.Uint32(b)), 13)*5 + 0xe6546b64
	}
	var tail uint32
	for i := len(b) - 1; i >= 0; i-- {
		tail = tail<<8 | uint32(b[i])
	}
	h ^= scramble(tail) ^ size
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return int(h^h>>16) & slotMask
}
