package set

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"

	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
	"shoal/internal/wire/rdbwire/packed"
)

const (
	codeSet         datatype.Code = 2
	codeSetIntset   datatype.Code = 11
	codeSetListpack datatype.Code = 20
)

var (
	encodingNames = [...]string{codeSet: "hashtable", codeSetIntset: "intset", codeSetListpack: "listpack"}
	openers       = [...]datatype.Opener{codeSetIntset: packed.OpenIntset, codeSetListpack: packed.OpenListpack}
)

// Type describes sets.
var Type = datatype.Descriptor{
	Name:     "set",
	Encoding: func(v value.Value) string { return encodingNames[setEncoding(v)] },
	Len: func(v value.Value) int {
		var s Set
		s.Open(&v)
		return s.Len()
	},
	Elements: all,
	Codes:    []datatype.Code{codeSet, codeSetIntset, codeSetListpack},
	Read:     readSet,
	Code:     setEncoding,
	Write:    writeSet,
	Rebuild:  func(out *datatype.Commands, key []byte, v value.Value) { out.Elements("SADD", key, all(v)) },
	Number:   2,
	Digest: func(d *datatype.Digest, v value.Value) {
		for member := range all(v) {
			d.Xor(member)
		}
	},
}

func all(v value.Value) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var s Set
		s.Open(&v)
		s.All()(yield)
	}
}

func readSet(in *datatype.Reader, encoding datatype.Code) value.Value {
	v := value.Value{Form: Integers}
	if encoding == codeSetListpack {
		v.Form = Strings
	}
	var s Set
	s.Open(&v)
	s.Allow(in.Heap, &in.Settings.Encodings)
	defer s.Release()
	for member := range in.Members(openers[encoding], 1) {
		if !s.Add(member) {
			in.Fail(errors.New("a set has a member twice"))
		}
	}
	s.Store(&v)
	v.Bytes = bytes.Clone(v.Bytes)
	return v
}

func setEncoding(v value.Value) datatype.Code {
	switch {
	case v.Object != nil:
		return codeSet
	case v.Form == Integers:
		return codeSetIntset
	}
	return codeSetListpack
}

func writeSet(out *rdbwire.Encoder, v value.Value) {
	var s Set
	s.Open(&v)
	switch setEncoding(v) {
	case codeSet:
		out.Length(uint64(s.Len()))
		for member := range s.All() {
			out.String(member)
		}
	case codeSetIntset:
		width, array := v.Bytes[0], v.Bytes[1:]
		intset := binary.LittleEndian.AppendUint32(make([]byte, 0, 8+len(array)), uint32(width))
		intset = binary.LittleEndian.AppendUint32(intset, uint32(s.Len()))
		out.String(append(intset, array...))
	default:
		listpack := out.Listpack()
		for member := range s.All() {
			listpack.Add(member)
		}
		out.String(listpack.Bytes())
	}
}
