package rdb

import (
	"fmt"

	"shoal/internal/data"
	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
)

// codeOldModule is from the release candidates of Redis 4.0.
const codeOldModule code = 6

// lastValkeyCode is the highest encoding that Valkey has.
const lastValkeyCode code = 22

// input is a file or a payload that is being read.
type input struct{ datatype.Reader }

// value reads a value in any encoding.
func (in *input) value(encoding code) value.Value {
	if encoding == codeZipmap {
		return in.zipmap()
	}
	var module string
	if encoding == datatype.CodeModule || encoding == codeOldModule {
		module = in.module()
	}
	t := data.Reading(encoding, module)
	if t == nil || in.Format == valkey9 && encoding > lastValkeyCode {
		in.Fail(in.refuseValue(encoding, module))
		return value.Value{}
	}
	v := t.Read(&in.Reader, encoding)
	if in.Err() != nil {
		free(v)
		return value.Value{}
	}
	return v
}

// codeOf returns the encoding in which writeValue writes a value.
func codeOf(v value.Value, f format) code { return data.Of(v.Type).CodeIn(v, f) }

func writeValue(out *rdbwire.Encoder, v value.Value, f format) { data.Of(v.Type).WriteIn(out, v, f) }

func (in *input) module() (name string) {
	name, in.ModuleVersion = datatype.ModuleID(in.Length()).Split()
	return name
}

// isEmpty reports whether a value that was read is an empty collection. That refuses
// a DUMP payload, but an old Redis may have saved one, and then it is skipped.
func isEmpty(v value.Value) bool { return v.Type != value.String && v.Object == nil && v.Bytes == nil }

func free(v value.Value) {
	if v.Object != nil {
		v.Object.Free()
	}
}

// ErrUnsupported marks sound data that Shoal cannot hold. It is refused, by
// name, and never dropped.
var ErrUnsupported = datatype.ErrUnsupported

// refuseValue says what an encoding is that no type reads.
func (in *input) refuseValue(encoding code, module string) error {
	if in.Format == valkey9 && encoding > lastValkeyCode {
		return fmt.Errorf("unknown record type %d", encoding)
	}
	switch encoding {
	case codeOldModule, datatype.CodeModule:
		return datatype.Unsupported("a value of the module type %s", module)
	case 28:
		return datatype.Unsupported("the array type")
	}
	return fmt.Errorf("unknown record type %d", encoding)
}

// refuseOpcode says what a record is that Shoal has no place for.
func (in *input) refuseOpcode(op code) error {
	switch {
	case op == opOldFunction:
		return datatype.Unsupported("a function from a release candidate of Redis 7.0")
	case in.Format == valkey9:
		return datatype.Unsupported("a slot import that was under way")
	}
	return datatype.Unsupported("a module's metadata on a key")
}
