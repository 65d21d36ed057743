package list

import (
	"errors"
	"slices"

	"shoal/internal/data/datatype"
	"shoal/internal/data/pack"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
	"shoal/internal/wire/rdbwire/packed"
)

const (
	codeList          datatype.Code = 1
	codeListZiplist   datatype.Code = 10
	codeListZiplists  datatype.Code = 14
	codeListListpacks datatype.Code = 18
)

// The kinds of node in codeListListpacks.
const (
	plainNode  = 1
	packedNode = 2
)

// listNodeSize is where a node that is being written ends, and Redis's default.
const listNodeSize = 8 << 10

// Type describes lists.
var Type = datatype.Descriptor{
	Name:     "list",
	Encoding: datatype.BySize("listpack", "quicklist"),
	Len: func(v value.Value) int {
		l := Read(v)
		defer l.Close()
		return l.Len()
	},
	Elements: All,
	Codes:    []datatype.Code{codeList, codeListZiplist, codeListZiplists, codeListListpacks},
	Read:     readList,
	Code:     datatype.Always(codeListListpacks),
	Write:    writeList,
	Image:    &image,
	Rebuild:  func(out *datatype.Commands, key []byte, v value.Value) { out.Elements("RPUSH", key, All(v)) },
	Number:   1,
	Digest: func(d *datatype.Digest, v value.Value) {
		for element := range All(v) {
			d.Mix(element)
		}
	},
}

func readList(in *datatype.Reader, encoding datatype.Code) value.Value {
	l := Edit(value.Value{}, in.Heap, Limit(in.Settings.ListMaxListpackSize))
	defer l.Close()
	nodes := uint64(1)
	if encoding != codeListZiplist {
		nodes = in.Length()
	}
	for ; nodes > 0 && in.Err() == nil; nodes-- {
		kind, open := uint64(packedNode), packed.OpenZiplist
		switch encoding {
		case codeList:
			kind = plainNode
		case codeListListpacks:
			kind, open = in.Length(), packed.OpenListpack
		}
		switch node := in.String(); kind {
		case plainNode:
			l.Push(node, true)
		case packedNode:
			elements, err := open(node)
			if err != nil {
				in.Fail(err)
			}
			for element := range elements.Strings() {
				l.Push(element, true)
			}
		default:
			in.Fail(errors.New("unknown kind of list node"))
		}
	}
	if l.Len() == 0 {
		return value.Value{Type: value.List}
	}
	v := l.Value(0)
	v.Bytes = slices.Clone(v.Bytes)
	return v
}

// writeList reads the list twice, since the number of nodes comes first.
func writeList(out *rdbwire.Encoder, v value.Value) {
	l := Read(v)
	defer l.Close()
	counts := nodeCounts(make([]int, 0, 16), l)
	out.Length(uint64(len(counts)))
	var digits pack.Digits
	cursor := l.Seek(0)
	for _, count := range counts {
		node := out.Listpack()
		for range count {
			node.Add(cursor.Next().Text(&digits))
		}
		out.Length(packedNode)
		out.String(node.Bytes())
	}
}

// nodeCounts appends how many elements each node gets. That follows from the elements alone, wherever the chunks end.
func nodeCounts(counts []int, l *List) []int {
	const overhead = 3 // about what an element takes in a listpack beyond its packed size
	count, size := 0, 0
	for i := range l.chunks {
		for rest := l.at(i).bytes(); len(rest) > 0; count++ {
			element := pack.Skip(rest)
			if count > 0 && size+element > listNodeSize {
				counts, count, size = append(counts, count), 0, 0
			}
			size, rest = size+element+overhead, rest[recordSize(element):]
		}
	}
	return append(counts, count)
}
