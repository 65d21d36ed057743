package rdb

import (
	"slices"

	"shoal/internal/config"
	"shoal/internal/data/value"
	"shoal/internal/persistence/rdb/wire"
)

// codecs has a row for each type, which is defined in a file of its own.
var codecs = [value.Cuckoo + 1]*codec{
	value.String:    &stringCodec,
	value.List:      &listCodec,
	value.SortedSet: &sortedSetCodec,
	value.Set:       &setCodec,
	value.Hash:      &hashCodec,
	value.Stream:    &streamCodec,
	value.Bloom:     &filterCodec,
	value.Cuckoo:    &filterCodec,
}

// A codec is all that this package knows of one type.
type codec struct {
	// reads lists every encoding of the type that read understands.
	reads []code
	// read reads a value, and reports a fault with in.Fail. The value's Bytes
	// need only last until in is next used. Its Object, if any, is freed after a
	// fault. For a collection that is no key because it is empty, read returns
	// a Value with only its Type.
	read func(in *input, encoding code) value.Value
	// encoding returns the code, of version 11, for what write produces.
	encoding func(v value.Value) code
	write    func(out *wire.Encoder, v value.Value)

	// number is Redis's own for the type, which enters the digest.
	number uint32
	// digest adds the value as Valkey's DEBUG DIGEST does.
	digest func(d *Digest, v value.Value)
}

// isEmpty reports whether a codec has read an empty collection. That refuses a
// DUMP payload, but an old Redis may have saved one, and then it is skipped.
func isEmpty(v value.Value) bool { return v.Type != value.String && v.Object == nil && v.Bytes == nil }

// input is what a codec reads from.
type input struct {
	*wire.Decoder
	format format
	// heap is the place for the elements of an Object.
	heap *value.Heap
	// settings gives the sizes up to which collections are packed.
	settings *config.Settings
}

// value reads a value in any encoding.
func (in *input) value(encoding code) value.Value {
	for _, c := range codecs {
		if c == nil || !slices.Contains(c.reads, encoding) {
			continue
		}
		v := c.read(in, encoding)
		if in.Err() != nil {
			free(v)
			return value.Value{}
		}
		return v
	}
	in.Fail(in.refuseValue(encoding))
	return value.Value{}
}

func free(v value.Value) {
	if v.Object != nil {
		v.Object.Free()
	}
}
