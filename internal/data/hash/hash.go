// Package hash is Redis's hash: a dict of fields and their values, of which any may expire.
package hash

import (
	"bytes"
	"errors"
	"iter"
	"slices"

	"shoal/internal/config"
	"shoal/internal/data/datatype"
	"shoal/internal/data/dict"
	"shoal/internal/data/pack"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
	"shoal/internal/wire/rdbwire/packed"
)

// Hash is a view of one value. A record's name is a field.
type Hash struct {
	dict.Dict
	// now, unless it is 0, hides the fields that are past their time from the methods that read.
	now int64
}

// Open makes h a view of a value, which may be empty, for reading and deleting.
func (h *Hash) Open(v *value.Value) {
	h.Dict.Open(v, dict.Pairs)
	h.now = 0
}

// Allow prepares the hash for Put.
func (h *Hash) Allow(heap *value.Heap, limits *config.Encodings) {
	h.Growth = dict.Growth{MaxRecords: limits.HashMaxListpackEntries, MaxLength: limits.HashMaxListpackValue, Heap: heap}
}

const (
	codeHash         datatype.Code = 4
	codeHashZiplist  datatype.Code = 13
	codeHashListpack datatype.Code = 16
)

var openers = [...]datatype.Opener{codeHashZiplist: packed.OpenZiplist, codeHashListpack: packed.OpenListpack}

// Type describes hashes.
var Type = datatype.Descriptor{
	Name:      "hash",
	Encoding:  encoding,
	Len:       length,
	Codes:     append([]datatype.Code{codeHash, codeHashZiplist, codeHashListpack}, extendedCodes...),
	Extension: &extension,
	Expiry:    &expiry,
	Read:      readHash,
	Code:      datatype.BySize(codeHashListpack, codeHash),
	Write:     writeHash,
	Rebuild: func(out *datatype.Commands, key []byte, v value.Value) {
		out.BeginRun("HSET", key)
		fields(v)(out.AddPair)
		out.FlushRun()
		rebuildDeadlines(out, key, v)
	},
	Number: 4,
	Digest: func(d *datatype.Digest, v value.Value) {
		for field, val := range fields(v) {
			var pair datatype.Digest
			pair.Mix(field)
			pair.Mix(val)
			d.Xor(pair[:])
		}
	},
}

func encoding(v value.Value) string {
	switch {
	case v.Object != nil:
		return "hashtable"
	case v.Form == value.Extended:
		return "listpackex"
	}
	return "listpack"
}

func length(v value.Value) int {
	var h Hash
	h.Open(&v)
	return h.Len()
}

func readHash(in *datatype.Reader, encoding datatype.Code) value.Value {
	v := value.Value{Type: value.Hash}
	var h Hash
	h.Open(&v)
	h.Allow(in.Heap, &in.Settings.Encodings)
	defer h.Release()

	if slices.Contains(extendedCodes, encoding) {
		h.readExtended(in, encoding)
	} else {
		h.readPairs(in, openers[encoding])
	}
	h.Store(&v)
	v.Bytes = bytes.Clone(v.Bytes)
	return v
}

func (h *Hash) readPairs(in *datatype.Reader, open datatype.Opener) {
	var field []byte
	isValue := false
	for s := range in.Members(open, 2) {
		if isValue {
			h.add(in, field, s, 0)
		} else {
			field = append(field[:0], s...)
		}
		isValue = !isValue
	}
	if isValue {
		in.Fail(errors.New("a hash has a field without a value"))
	}
}

func writeHash(out *rdbwire.Encoder, v value.Value) {
	if v.Object != nil {
		out.Length(uint64(length(v)))
		for field, val := range fields(v) {
			out.String(field)
			out.String(val)
		}
		return
	}
	listpack := out.Listpack()
	for field, val := range fields(v) {
		listpack.Add(field)
		listpack.Add(val)
	}
	out.String(listpack.Bytes())
}

func fields(v value.Value) iter.Seq2[[]byte, []byte] {
	return func(yield func(field, val []byte) bool) {
		var h Hash
		var field, val pack.Digits
		h.Open(&v)
		h.Dict.All()(func(r dict.Record) bool { return yield(r.Name().Text(&field), r.Value().Text(&val)) })
	}
}
