// Package set is Redis's set: a sorted array while it has only a few integers,
// and otherwise a dict of members. It changes form when Valkey does.
package set

import (
	"iter"
	"math/rand/v2"

	"shoal/internal/config"
	"shoal/internal/data/dict"
	"shoal/internal/data/pack"
	"shoal/internal/data/sample"
	"shoal/internal/data/value"
	"shoal/internal/wire/resp"
)

// The forms. A new set starts in the first.
const (
	Integers value.Form = iota
	Strings
)

// maxIntegers bounds an array of integers, whatever the settings say.
const maxIntegers = 1 << 16

// Set is a view of one value. The zero Set is empty. Members that it returns
// last until the next one is returned or the set changes.
type Set struct {
	form        value.Form
	integers    integers
	strings     dict.Dict
	maxIntegers int
}

// Open makes s a view of a value, which may be empty, for reading and removing.
func (s *Set) Open(v *value.Value) {
	if s.form = v.Form; s.form == Integers {
		s.integers.Bytes = v.Bytes
	} else {
		s.strings.Open(v, dict.Members)
	}
}

// Allow prepares the set for Add.
func (s *Set) Allow(heap *value.Heap, limits *config.Encodings) {
	s.maxIntegers = min(limits.SetMaxIntsetEntries, maxIntegers)
	s.strings.Growth = dict.Growth{MaxRecords: limits.SetMaxListpackEntries, MaxLength: limits.SetMaxListpackValue, Heap: heap}
}

// Store sets v's type and content to the set's. Bytes last until Release.
func (s *Set) Store(v *value.Value) {
	if v.Type, v.Form = value.Set, s.form; s.form == Integers {
		v.Bytes, v.Object = s.integers.Bytes, nil
	} else {
		s.strings.Store(v)
	}
}

// Release ends the use of a set that was changed.
func (s *Set) Release() {
	s.integers.Release()
	s.strings.Release()
}

// Discard ends the use of a set that no key holds.
func (s *Set) Discard() {
	var v value.Value
	if s.Store(&v); v.Object != nil {
		v.Object.Free()
	}
	s.Release()
}

// Len returns the number of members.
func (s *Set) Len() int {
	if s.form == Integers {
		return s.integers.len()
	}
	return s.strings.Len()
}

// locate returns where a member is among the integers.
func (s *Set) locate(member []byte) (i int, found bool) {
	if n, ok := resp.ParseInt(member); ok {
		return s.integers.search(n)
	}
	return 0, false
}

// Has reports whether member is one.
func (s *Set) Has(member []byte) bool {
	if s.form == Strings {
		return s.strings.Find(member) != nil
	}
	_, found := s.locate(member)
	return found
}

// AddAll adds members, at least one, and returns how many were new. A number of
// them that the present form could not hold changes it at once.
func (s *Set) AddAll(members [][]byte) (added int) {
	if s.form == Integers && s.Len() == 0 {
		if _, ok := resp.ParseInt(members[0]); !ok || len(members) > s.maxIntegers {
			s.spell()
		}
	}
	if s.form == Strings {
		s.strings.Expect(len(members))
	} else if len(members) > s.maxIntegers {
		s.maxIntegers, s.strings.MaxRecords = 0, 0
	}
	for _, member := range members {
		if s.Add(member) {
			added++
		}
	}
	return added
}

// Add adds a member and reports whether it is new.
func (s *Set) Add(member []byte) bool {
	if s.form == Integers {
		if n, ok := resp.ParseInt(member); ok {
			i, found := s.integers.search(n)
			if found {
				return false
			}
			if s.Len() < s.maxIntegers {
				s.integers.insert(i, n)
				return true
			}
			s.strings.MaxRecords = 0
		}
		s.spell()
	}
	return s.strings.Put(member, nil)
}

// spell changes the form to Strings, for a set that is about to get a member.
func (s *Set) spell() {
	s.form = Strings
	s.strings.Open(&value.Value{}, dict.Members)
	s.strings.Expect(s.integers.len() + 1)
	var digits pack.Digits
	for i := range s.integers.len() {
		s.strings.Put(s.integers.text(i, &digits), nil)
	}
}

// Remove removes a member and reports whether it was one.
func (s *Set) Remove(member []byte) bool {
	if s.form == Strings {
		return s.strings.Delete(member)
	}
	i, found := s.locate(member)
	if found {
		s.integers.remove(i)
	}
	return found
}

// Random returns any member of a set that is not empty.
func (s *Set) Random(digits *pack.Digits) []byte {
	if s.form == Strings {
		return s.strings.Random().Name().Text(digits)
	}
	return s.integers.text(rand.N(s.Len()), digits)
}

// All yields every member. The set must not change meanwhile.
func (s *Set) All() iter.Seq[[]byte] {
	if s.form == Strings {
		return names(s.strings.All())
	}
	return s.integersAt(sample.Every(s.Len()))
}

// Sample yields random members of a set that is not empty.
func (s *Set) Sample(r sample.Request) iter.Seq[[]byte] {
	if s.form == Strings {
		return names(s.strings.Sample(r))
	}
	return s.integersAt(r.Positions(s.Len()))
}

// Scan is dict's Scan.
func (s *Set) Scan(cursor uint64, count int, visit func(member []byte)) (next uint64) {
	if s.form == Strings {
		var digits pack.Digits
		return s.strings.Scan(cursor, count, func(r dict.Record) { visit(r.Name().Text(&digits)) })
	}
	for member := range s.All() {
		visit(member)
	}
	return 0
}

func names(records iter.Seq[dict.Record]) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var digits pack.Digits
		for r := range records {
			if !yield(r.Name().Text(&digits)) {
				return
			}
		}
	}
}

func (s *Set) integersAt(positions iter.Seq[int]) iter.Seq[[]byte] {
	view := integers{pack.Draft{Bytes: s.integers.Bytes}}
	return func(yield func([]byte) bool) {
		var digits pack.Digits
		for i := range positions {
			if !yield(view.text(i, &digits)) {
				return
			}
		}
	}
}
