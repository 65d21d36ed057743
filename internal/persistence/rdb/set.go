package rdb

import (
	"bytes"
	"encoding/binary"
	"errors"

	"shoal/internal/data/set"
	"shoal/internal/data/value"
	"shoal/internal/persistence/rdb/packed"
	"shoal/internal/persistence/rdb/wire"
)

const (
	codeSet         code = 2
	codeSetIntset   code = 11
	codeSetListpack code = 20
)

var errDuplicateSetMember = errors.New("a set has a member twice")

var setCodec = codec{
	reads:    []code{codeSet, codeSetIntset, codeSetListpack},
	read:     readSet,
	encoding: setEncoding,
	write:    writeSet,
	number:   2,
	digest: func(d *Digest, v value.Value) {
		var s set.Set
		s.Open(&v)
		for member := range s.All() {
			d.xor(member)
		}
	},
}

func readSet(in *input, encoding code) value.Value {
	v := value.Value{Form: set.Integers}
	if encoding == codeSetListpack {
		v.Form = set.Strings
	}
	var s set.Set
	s.Open(&v)
	s.Allow(in.heap, &in.settings.Encodings)
	defer s.Release()
	for member := range in.members(encoding, 1) {
		if !s.Add(member) {
			in.Fail(errDuplicateSetMember)
		}
	}
	s.Store(&v)
	v.Bytes = bytes.Clone(v.Bytes)
	return v
}

func setEncoding(v value.Value) code {
	switch {
	case v.Object != nil:
		return codeSet
	case v.Form == set.Integers:
		return codeSetIntset
	}
	return codeSetListpack
}

func writeSet(out *wire.Encoder, v value.Value) {
	var s set.Set
	s.Open(&v)
	switch setEncoding(v) {
	case codeSet:
		out.Length(uint64(s.Len()))
		for member := range s.All() {
			out.String(member)
		}
	case codeSetIntset:
		width, array := set.Array(v)
		intset := binary.LittleEndian.AppendUint32(make([]byte, 0, 8+len(array)), uint32(width))
		intset = binary.LittleEndian.AppendUint32(intset, uint32(s.Len()))
		out.String(append(intset, array...))
	default:
		var listpack packed.Listpack
		for member := range s.All() {
			listpack.Add(member)
		}
		out.String(listpack.Bytes())
	}
}
