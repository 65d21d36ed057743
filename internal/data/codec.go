package data

import (
	"bytes"

	"shoal/internal/config"
	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
)

// losslessFormat returns the format of RDB that holds all of a value of a type and a form.
func losslessFormat(t value.Type, form value.Form) datatype.Format {
	if form == value.Extended {
		return Of(t).Extension.Format
	}
	return datatype.Common
}

// AppendObject appends a value that has an Object, without its type, form and expiry, for ReadObject.
func AppendObject(dst []byte, v value.Value) []byte {
	const checksumSize = 8
	buf, t, f := bytes.NewBuffer(dst), Of(v.Type), losslessFormat(v.Type, v.Form)
	out := rdbwire.NewEncoder(buf, nil)
	out.Byte(byte(t.CodeIn(v, f)))
	t.WriteIn(out, v, f)
	_ = out.Finish() // It writes to a bytes.Buffer, which does not fail.
	return buf.Bytes()[:buf.Len()-checksumSize]
}

// ReadObject builds that value again in a heap. A hash, a set or a sorted set stays an
// Object however small it has become, so that a scan's cursor keeps its meaning.
func ReadObject(encoded []byte, t value.Type, form value.Form, heap *value.Heap, limits config.Encodings) (value.Value, error) {
	limits.HashMaxListpackEntries, limits.SetMaxIntsetEntries, limits.SetMaxListpackEntries, limits.ZSetMaxListpackEntries = 0, 0, 0, 0
	in := datatype.Reader{Decoder: rdbwire.DecoderOf(encoded), Format: losslessFormat(t, form), Heap: heap, Settings: &config.Settings{Encodings: limits}}
	code := datatype.Code(in.Byte())
	if code == datatype.CodeModule {
		_, in.ModuleVersion = datatype.ModuleID(in.Length()).Split()
	}
	v := Of(t).Read(&in, code)
	if in.Err() != nil && v.Object != nil {
		v.Object.Free()
		v.Object = nil
	}
	return v, in.Err()
}
