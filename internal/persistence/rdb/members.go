package rdb

import (
	"iter"

	"shoal/internal/persistence/rdb/packed"
)

// members yields the strings of a hash or a set, in any encoding, until a fault.
// Where they are counted, each count stands for width of them. A string lasts
// until the next.
func (in *input) members(encoding code, width int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		open := packed.OpenListpack
		switch encoding {
		case codeHash, codeSet:
			for range in.Length() {
				for range width {
					if s := in.String(); in.Err() != nil || !yield(s) {
						return
					}
				}
			}
			return
		case codeHashZiplist:
			open = packed.OpenZiplist
		case codeSetIntset:
			open = packed.OpenIntset
		}
		elements, err := open(in.String())
		if err != nil {
			in.Fail(err)
			return
		}
		for s := range elements.Strings() {
			if in.Err() != nil || !yield(s) {
				return
			}
		}
	}
}
