package rdb

import (
	"errors"
	"strings"

	"shoal/internal/data/filter"
	"shoal/internal/data/value"
	"shoal/internal/persistence/rdb/wire"
)

// A filter is framed as the value of a module, so that Redis refuses it by name
// and tools that read RDB can skip it. After the module's id come the header,
// then the offset and the bytes of each page, each after a tag.
const (
	codeModule code = 7

	tagEnd    = 0
	tagNumber = 2
	tagString = 5

	moduleVersionBits = 10
)

var filterModules = map[value.Type]string{value.Bloom: "shoal--bf", value.Cuckoo: "shoal--cf"}

var errFilterFraming = errors.New("a filter's records are out of order")

var filterCodec = codec{
	reads:    []code{codeModule},
	read:     readFilter,
	encoding: func(value.Value) code { return codeModule },
	write:    writeFilter,
	number:   5,
	digest: func(d *Digest, v value.Value) {
		f := filter.Of(v)
		d.mix(f.Header())
		for offset, page := range f.Pages(0) {
			d.mixNumber(uint32(offset))
			d.mix(page)
		}
	},
}

// moduleID is the inverse of moduleName.
func moduleID(name string, version uint64) (id uint64) {
	for _, letter := range name {
		id = id<<6 | uint64(strings.IndexRune(moduleLetters, letter))
	}
	return id<<moduleVersionBits | version
}

func writeFilter(out *wire.Encoder, v value.Value) {
	f := filter.Of(v)
	out.Length(moduleID(filterModules[v.Type], filter.Version))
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

func readFilter(in *input, _ code) value.Value {
	id := in.Length()
	for t, name := range filterModules {
		if moduleName(id) != name {
			continue
		}
		if id != moduleID(name, filter.Version) {
			in.Fail(unsupported("version %d of the filter encoding", id%(1<<moduleVersionBits)))
			return value.Value{}
		}
		return in.filter(t)
	}
	in.Fail(refuseModuleValue(id))
	return value.Value{}
}

func (in *input) filter(t value.Type) value.Value {
	f, err := filter.Open(in.heap, t, in.taggedString())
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
		page := in.taggedString()
		if tag != tagNumber || offset < end {
			in.Fail(errFilterFraming)
		} else if err := f.Load(offset, page); err != nil {
			in.Fail(err)
		}
		end = offset + len(page)
	}
	return value.Value{Type: t, Object: f}
}

func (in *input) taggedString() []byte {
	if in.Length() != tagString {
		in.Fail(errFilterFraming)
	}
	return in.String()
}
