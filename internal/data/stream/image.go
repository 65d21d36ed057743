package stream

import (
	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
)

// image keeps the nodes as they are, with their deleted entries, since they decide what an approximate trim removes.
var image = datatype.Image{
	Write: func(out *rdbwire.Encoder, v value.Value) {
		s, encoding := Of(v), codeStreamActive
		if s.Extended() {
			encoding = codeStreamReleased
		}
		out.Length(uint64(len(s.nodes)))
		for i := range s.nodes {
			n := &s.nodes[i]
			writeID(out, n.base)
			writeID(out, n.last)
			for _, number := range []int{n.start, n.live, n.dead, n.weight} {
				out.Length(uint64(number))
			}
			out.String(s.bytes(n))
		}
		out.Byte(byte(encoding))
		writeState(out, s, encoding)
	},
	Read: func(in *datatype.Reader) value.Value {
		s := New(in.Heap)
		for nodes := in.Length(); nodes > 0; nodes-- {
			n := node{base: readID(in), last: readID(in), start: int(in.Length()), live: int(in.Length()), dead: int(in.Length()), weight: int(in.Length())}
			content := in.String()
			if in.Err() != nil {
				break
			}
			s.reallocate(&n, len(content))
			copy(s.extend(&n, len(content))[:len(content)], content)
			s.nodes, s.length = append(s.nodes, n), s.length+n.live
		}
		return readState(in, s, datatype.Code(in.Byte()))
	},
}
