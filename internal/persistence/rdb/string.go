package rdb

import (
	"shoal/internal/data/value"
	"shoal/internal/persistence/rdb/wire"
)

const codeString code = 0

var stringCodec = codec{
	reads: []code{codeString},
	read: func(in *input, _ code) value.Value {
		return value.Value{Type: value.String, Bytes: in.String()}
	},
	encoding: func(value.Value) code { return codeString },
	write:    func(out *wire.Encoder, v value.Value) { out.String(v.Bytes) },
	number:   0,
	digest:   func(d *Digest, v value.Value) { d.mix(v.Bytes) },
}
