package filter

import (
	"errors"

	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
)

// A filter is framed as the value of a module, so that Redis refuses it by name
// and tools that read RDB can skip it. After the module's id come the header,
// then the offset and the bytes of each page, each after a tag.
const (
	tagEnd    = 0
	tagNumber = 2
	tagString = 5
)

var errFraming = errors.New("a filter's records are out of order")

// The types have the names that RedisBloom gives them.
var (
	BloomType  = describe(value.Bloom, "MBbloom--", "shoal--bf", "BF.LOADCHUNK")
	CuckooType = describe(value.Cuckoo, "MBbloomCF", "shoal--cf", "CF.LOADCHUNK")
)

func describe(t value.Type, name, module, loadChunk string) datatype.Descriptor {
	return datatype.Descriptor{
		Name:     name,
		Encoding: datatype.Always("raw"),
		Len:      func(v value.Value) int { return Of(v).Items() },
		Codes:    []datatype.Code{datatype.CodeModule},
		Module:   module,
		Read:     func(in *datatype.Reader, _ datatype.Code) value.Value { return read(in, t) },
		Code:     datatype.Always(datatype.CodeModule),
		Write:    func(out *rdbwire.Encoder, v value.Value) { write(out, module, Of(v)) },
		Rebuild:  func(out *datatype.Commands, key []byte, v value.Value) { rebuild(out, loadChunk, key, Of(v)) },
		Number:   5,
		Digest: func(d *datatype.Digest, v value.Value) {
			d.Mix(Of(v).Header())
			for offset, page := range Of(v).Pages(0) {
				d.MixNumber(uint32(offset))
				d.Mix(page)
			}
		},
	}
}

func write(out *rdbwire.Encoder, module string, f Filter) {
	out.Length(uint64(datatype.NewModuleID(module, Version)))
	out.Length(tagString)
	out.String(f.Header())
	for offset, page := range f.Pages(0) {
		out.Length(tagNumber)
		out.Length(uint64(offset))
		out.Length(tagString)
		out.String(page)
	}
	out.Length(tagEnd)
}

func read(in *datatype.Reader, t value.Type) value.Value {
	if in.ModuleVersion != Version {
		in.Fail(datatype.Unsupported("version %d of the filter encoding", in.ModuleVersion))
		return value.Value{}
	}
	f, err := Open(in.Heap, t, taggedString(in))
	if err != nil {
		in.Fail(err)
		return value.Value{}
	}
	for end := 0; in.Err() == nil; {
		tag := in.Length()
		if tag == tagEnd {
			break
		}
		offset := int(in.Length())
		page := taggedString(in)
		if tag != tagNumber || offset < end {
			in.Fail(errFraming)
		} else if err := f.Load(offset, page); err != nil {
			in.Fail(err)
		}
		end = offset + len(page)
	}
	return value.Value{Type: t, Object: f}
}

func taggedString(in *datatype.Reader) []byte {
	if in.Length() != tagString {
		in.Fail(errFraming)
	}
	return in.String()
}

func rebuild(out *datatype.Commands, name string, key []byte, f Filter) {
	out.Scratch = append(out.Scratch[:0], f.Header()...)
	for cursor := FirstCursor; cursor != 0 && out.Err == nil; {
		out.Begin(name, key, 2)
		out.BulkInt(int64(cursor))
		out.Bulk(out.Scratch)
		out.Send()
		out.Scratch, cursor = NextChunk(out.Scratch[:0], f, cursor, datatype.Room(key))
	}
}
