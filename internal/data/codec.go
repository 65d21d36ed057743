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

// AppendObject appends a value that has an Object, without its type, form and expiry. Only ReadObject, in this process, reads it.
func AppendObject(dst []byte, v value.Value) []byte {
	const checksumSize = 8
	buf, t, f := bytes.NewBuffer(dst), Of(v.Type), losslessFormat(v.Type, v.Form)
	out := rdbwire.NewEncoder(buf, nil)
	if t.Image != nil {
		t.Image.Write(out, v)
	} else {
		out.Byte(byte(t.CodeIn(v, f)))
		t.WriteIn(out, v, f)
	}
	_ = out.Finish() // It writes to a bytes.Buffer, which does not fail.
	return buf.Bytes()[:buf.Len()-checksumSize]
}

// packNothing keeps an Object one however small it has become, and so a scan's cursor valid.
var packNothing = new(config.Settings)

// ReadObject builds that value again in a heap.
func ReadObject(encoded []byte, t value.Type, form value.Form, heap *value.Heap) (v value.Value, _ error) {
	in := datatype.Reader{Decoder: rdbwire.DecoderOf(encoded), Format: losslessFormat(t, form), Heap: heap, Settings: packNothing}
	if image := Of(t).Image; image != nil {
		v = image.Read(&in)
	} else {
		code := datatype.Code(in.Byte())
		if code == datatype.CodeModule {
			_, in.ModuleVersion = datatype.ModuleID(in.Length()).Split()
		}
		v = Of(t).Read(&in, code)
	}
	if in.Err() != nil && v.Object != nil {
		v.Object.Free()
		v.Object = nil
	}
	return v, in.Err()
}
