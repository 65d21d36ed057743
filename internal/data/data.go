// Package data lists the data types. Each is a package below this one, which knows
// nothing of slots or replies and fills in a datatype.Descriptor.
package data

import (
	"slices"
	"strings"

	"shoal/internal/data/datatype"
	"shoal/internal/data/filter"
	"shoal/internal/data/hash"
	"shoal/internal/data/list"
	"shoal/internal/data/set"
	"shoal/internal/data/str"
	"shoal/internal/data/stream"
	"shoal/internal/data/value"
	"shoal/internal/data/zset"
)

var types = []*datatype.Descriptor{
	value.String:    &str.Type,
	value.List:      &list.Type,
	value.Set:       &set.Type,
	value.SortedSet: &zset.Type,
	value.Hash:      &hash.Type,
	value.Stream:    &stream.Type,
	value.Bloom:     &filter.BloomType,
	value.Cuckoo:    &filter.CuckooType,
}

// Of returns a type's descriptor.
func Of(t value.Type) *datatype.Descriptor { return types[t] }

// Named returns the type that has a name, in any letter case.
func Named(name string) (t value.Type, known bool) {
	i := slices.IndexFunc(types, func(d *datatype.Descriptor) bool { return strings.EqualFold(d.Name, name) })
	return value.Type(i), i >= 0
}

// Reading returns the descriptor that reads an RDB encoding, or nil. module is
// empty but for datatype.CodeModule.
func Reading(encoding datatype.Code, module string) *datatype.Descriptor {
	for _, d := range types {
		if slices.Contains(d.Codes, encoding) && d.Module == module {
			return d
		}
	}
	return nil
}

// Extends reports whether an RDB encoding is one that version 11 lacks.
func Extends(encoding datatype.Code) bool {
	return slices.ContainsFunc(types, func(d *datatype.Descriptor) bool {
		return d.Extension != nil && slices.Contains(d.Extension.Codes, encoding)
	})
}
