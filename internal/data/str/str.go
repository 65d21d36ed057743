// Package str is Redis's string, which is just a value's bytes.
package str

import (
	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
	"shoal/internal/wire/resp"
)

const codeString datatype.Code = 0

// Type describes strings.
var Type = datatype.Descriptor{
	Name:     "string",
	Encoding: encoding,
	Len:      func(v value.Value) int { return len(v.Bytes) },
	Codes:    []datatype.Code{codeString},
	Read:     func(in *datatype.Reader, _ datatype.Code) value.Value { return value.Value{Bytes: in.String()} },
	Code:     datatype.Always(codeString),
	Write:    func(out *rdbwire.Encoder, v value.Value) { out.String(v.Bytes) },
	Rebuild:  rebuild,
	Number:   0,
	Digest:   func(d *datatype.Digest, v value.Value) { d.Mix(v.Bytes) },
}

// encoding is what Redis would choose for a string that had just been SET, since
// all are stored alike.
func encoding(v value.Value) string {
	const maxEmbedded = 44
	if _, isInteger := resp.ParseInt(v.Bytes); isInteger {
		return "int"
	} else if len(v.Bytes) <= maxEmbedded {
		return "embstr"
	}
	return "raw"
}

// rebuild starts with SET, so the key need not be missing.
func rebuild(out *datatype.Commands, key []byte, v value.Value) {
	for name, rest := "SET", v.Bytes; out.Err == nil && (name == "SET" || len(rest) > 0); name = "APPEND" {
		n := min(datatype.Room(key), len(rest))
		out.Begin(name, key, 1)
		out.Bulk(rest[:n])
		out.Send()
		rest = rest[n:]
	}
}
