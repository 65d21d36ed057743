package rdb

import (
	"bytes"
	"errors"

	"shoal/internal/data/hash"
	"shoal/internal/data/pack"
	"shoal/internal/data/value"
	"shoal/internal/persistence/rdb/packed"
	"shoal/internal/persistence/rdb/wire"
)

const (
	codeHash         code = 4
	codeHashZiplist  code = 13
	codeHashListpack code = 16
)

var (
	errDuplicateField = errors.New("a hash has a field twice")
	errLoneField      = errors.New("a hash has a field without a value")
)

var hashCodec = codec{
	reads: []code{codeHash, codeHashZiplist, codeHashListpack},
	read:  readHash,
	encoding: func(v value.Value) code {
		if v.Object != nil {
			return codeHash
		}
		return codeHashListpack
	},
	write:  writeHash,
	number: 4,
	digest: func(d *Digest, v value.Value) {
		visitFields(v, func(field, val []byte) {
			var pair Digest
			pair.mix(field)
			pair.mix(val)
			d.xor(pair[:])
		})
	},
}

func readHash(in *input, encoding code) value.Value {
	v := value.Value{Type: value.Hash}
	var h hash.Hash
	h.Open(&v)
	h.Allow(in.heap, &in.settings.Encodings)
	defer h.Release()

	var field []byte
	isValue := false
	for s := range in.members(encoding, 2) {
		if !isValue {
			field = append(field[:0], s...)
		} else if !h.Put(field, s) {
			in.Fail(errDuplicateField)
		}
		isValue = !isValue
	}
	if isValue {
		in.Fail(errLoneField)
	}
	h.Store(&v)
	v.Bytes = bytes.Clone(v.Bytes)
	return v
}

func writeHash(out *wire.Encoder, v value.Value) {
	if v.Object != nil {
		var h hash.Hash
		h.Open(&v)
		out.Length(uint64(h.Len()))
		visitFields(v, func(field, val []byte) {
			out.String(field)
			out.String(val)
		})
		return
	}
	var listpack packed.Listpack
	visitFields(v, func(field, val []byte) {
		listpack.Add(field)
		listpack.Add(val)
	})
	out.String(listpack.Bytes())
}

func visitFields(v value.Value, visit func(field, val []byte)) {
	var h hash.Hash
	var field, val pack.Digits
	h.Open(&v)
	for r := range h.All() {
		visit(r.Name().Text(&field), r.Value().Text(&val))
	}
}
