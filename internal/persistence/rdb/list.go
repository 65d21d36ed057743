package rdb

import (
	"errors"
	"slices"

	"shoal/internal/data/list"
	"shoal/internal/data/value"
	"shoal/internal/persistence/rdb/packed"
	"shoal/internal/persistence/rdb/wire"
)

const (
	codeList          code = 1
	codeListZiplist   code = 10
	codeListZiplists  code = 14
	codeListListpacks code = 18
)

// The kinds of node in codeListListpacks.
const (
	plainNode  = 1
	packedNode = 2
)

// listNodeSize is where a node that is being written ends, and Redis's default.
const listNodeSize = 8 << 10

var listCodec = codec{
	reads:    []code{codeList, codeListZiplist, codeListZiplists, codeListListpacks},
	read:     readList,
	encoding: func(value.Value) code { return codeListListpacks },
	write:    writeList,
	number:   1,
	digest: func(d *Digest, v value.Value) {
		for element := range list.All(v) {
			d.mix(element)
		}
	},
}

func readList(in *input, encoding code) value.Value {
	l := list.Edit(value.Value{}, in.heap, list.Limit(in.settings.ListMaxListpackSize))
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
func writeList(out *wire.Encoder, v value.Value) {
	var nodes uint64
	var node packed.Listpack
	// size follows the elements' lengths alone, so that counting builds nothing.
	each := func(add func([]byte), end func()) {
		size := 0
		for element := range list.All(v) {
			if size > 0 && size+len(element) > listNodeSize {
				end()
				size = 0
			}
			add(element)
			size += len(element) + 4
		}
		end()
	}
	each(func([]byte) {}, func() { nodes++ })
	out.Length(nodes)
	each(node.Add, func() {
		out.Length(packedNode)
		out.String(node.Bytes())
		node.Reset()
	})
}
