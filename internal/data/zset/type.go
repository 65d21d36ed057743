package zset

import (
	"errors"
	"math"
	"slices"

	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
	"shoal/internal/wire/rdbwire/packed"
	"shoal/internal/wire/resp"
	"shoal/internal/wire/resp/grisu"
)

const (
	codeSortedSetText     datatype.Code = 3
	codeSortedSet         datatype.Code = 5
	codeSortedSetZiplist  datatype.Code = 12
	codeSortedSetListpack datatype.Code = 17
)

// Type describes sorted sets.
var Type = datatype.Descriptor{
	Name:     "zset",
	Encoding: datatype.BySize("listpack", "skiplist"),
	Len: func(v value.Value) int {
		s := Read(v)
		return s.Len()
	},
	Elements: members,
	Codes:    []datatype.Code{codeSortedSetText, codeSortedSet, codeSortedSetZiplist, codeSortedSetListpack},
	Read:     readSortedSet,
	Code:     datatype.BySize(codeSortedSetListpack, codeSortedSet),
	Write:    writeSortedSet,
	Rebuild:  rebuild,
	Number:   3,
	Digest: func(d *datatype.Digest, v value.Value) {
		var text []byte
		s := Read(v)
		for member, score := range s.All() {
			var pair datatype.Digest
			if score == 0 || math.IsInf(score, 0) {
				text = resp.AppendDouble(text[:0], score)
			} else {
				text = grisu.Append(text[:0], score) // even an integer may get an exponent
			}
			pair.Mix(member)
			pair.Mix(text)
			d.Xor(pair[:])
		}
	},
}

var errScore = errors.New("a sorted set has a score that is not a number")

// readSortedSet sorts the members itself, so their order in the input does not matter.
func readSortedSet(in *datatype.Reader, encoding datatype.Code) value.Value {
	s := Edit(value.Value{}, in.Heap, Limits{Members: in.Settings.ZSetMaxListpackEntries, Length: in.Settings.ZSetMaxListpackValue})
	defer s.Close()
	add := func(member []byte, score float64) {
		switch p := s.Find(member); {
		case p.Found:
			in.Fail(errors.New("a sorted set has a member twice"))
		case math.IsNaN(score):
			in.Fail(errScore)
		default:
			s.Put(p, member, score)
		}
	}
	if encoding == codeSortedSetZiplist || encoding == codeSortedSetListpack {
		readPackedScores(in, encoding, add)
	} else {
		readScore, n := in.Float64, in.Length()
		if encoding == codeSortedSetText {
			readScore = in.TextFloat64
		}
		s.Expect(int(min(n, math.MaxInt32)))
		for member := []byte(nil); n > 0 && in.Err() == nil; n-- {
			member = append(member[:0], in.String()...)
			add(member, readScore())
		}
	}
	v := s.Value(0)
	v.Bytes = slices.Clone(v.Bytes)
	return v
}

func readPackedScores(in *datatype.Reader, encoding datatype.Code, add func(member []byte, score float64)) {
	open := packed.OpenListpack
	if encoding == codeSortedSetZiplist {
		open = packed.OpenZiplist
	}
	elements, err := open(in.String())
	if err != nil {
		in.Fail(err)
	} else if elements.Len()%2 != 0 {
		in.Fail(errors.New("a sorted set has a member without a score"))
	}
	var member, text []byte
	for elements.Len() > 0 && in.Err() == nil {
		first, _ := elements.Next()
		second, _ := elements.Next()
		member, text = first.Append(member[:0]), second.Append(text[:0])
		if score, ok := ParseScore(text); ok {
			add(member, score)
		} else {
			in.Fail(errScore)
		}
	}
}

func writeSortedSet(out *rdbwire.Encoder, v value.Value) {
	s := Read(v)
	if v.Object != nil {
		out.Length(uint64(s.Len()))
		// Redis builds its skip list fastest from the highest score down.
		for member, score := range s.Range(0, s.Len(), true) {
			out.String(member)
			out.Float64(score)
		}
		return
	}
	pairs := out.Listpack()
	var room [32]byte
	for member, score := range s.All() {
		pairs.Add(member)
		pairs.Add(resp.AppendDouble(room[:0], score))
	}
	out.String(pairs.Bytes())
}

func rebuild(out *datatype.Commands, key []byte, v value.Value) {
	s := Read(v)
	out.BeginRun("ZADD", key)
	for member, score := range s.All() {
		if out.Scratch = resp.AppendDouble(out.Scratch[:0], score); !out.AddPair(out.Scratch, member) {
			return
		}
	}
	out.FlushRun()
}
