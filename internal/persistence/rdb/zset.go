package rdb

import (
	"errors"
	"math"
	"slices"

	"shoal/internal/data/value"
	"shoal/internal/data/zset"
	"shoal/internal/persistence/rdb/packed"
	"shoal/internal/persistence/rdb/wire"
	"shoal/internal/wire/resp"
	"shoal/internal/wire/resp/grisu"
)

const (
	codeSortedSetText     code = 3
	codeSortedSet         code = 5
	codeSortedSetZiplist  code = 12
	codeSortedSetListpack code = 17
)

var sortedSetCodec = codec{
	reads: []code{codeSortedSetText, codeSortedSet, codeSortedSetZiplist, codeSortedSetListpack},
	read:  readSortedSet,
	encoding: func(v value.Value) code {
		if v.Object != nil {
			return codeSortedSet
		}
		return codeSortedSetListpack
	},
	write:  writeSortedSet,
	number: 3,
	digest: func(d *Digest, v value.Value) {
		var text []byte
		s := zset.Read(v)
		for member, score := range s.All() {
			var pair Digest
			if score == 0 || math.IsInf(score, 0) {
				text = resp.AppendDouble(text[:0], score)
			} else {
				text = grisu.Append(text[:0], score) // even an integer may get an exponent
			}
			pair.mix(member)
			pair.mix(text)
			d.xor(pair[:])
		}
	},
}

var errScore = errors.New("a sorted set has a score that is not a number")

// readSortedSet sorts the members itself, so their order in the input does not matter.
func readSortedSet(in *input, encoding code) value.Value {
	s := zset.Edit(value.Value{}, in.heap, zset.Limits{Members: in.settings.ZSetMaxListpackEntries, Length: in.settings.ZSetMaxListpackValue})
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

func readPackedScores(in *input, encoding code, add func(member []byte, score float64)) {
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
		if score, ok := zset.ParseScore(text); ok {
			add(member, score)
		} else {
			in.Fail(errScore)
		}
	}
}

func writeSortedSet(out *wire.Encoder, v value.Value) {
	s := zset.Read(v)
	if v.Object != nil {
		out.Length(uint64(s.Len()))
		// Redis builds its skip list fastest from the highest score down.
		for member, score := range s.Range(0, s.Len(), true) {
			out.String(member)
			out.Float64(score)
		}
		return
	}
	var pairs packed.Listpack
	var room [32]byte
	for member, score := range s.All() {
		pairs.Add(member)
		pairs.Add(resp.AppendDouble(room[:0], score))
	}
	out.String(pairs.Bytes())
}
