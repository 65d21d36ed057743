package list

import (
	"errors"

	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
)

// image keeps the chunks as they are, since they decide when a list is packed again.
var image = datatype.Image{
	Write: func(out *rdbwire.Encoder, v value.Value) {
		l := Read(v)
		defer l.Close()
		out.Length(uint64(l.chunks))
		for i := range l.chunks {
			out.Length(uint64(l.at(i).count))
			out.String(l.at(i).bytes())
		}
	},
	Read: func(in *datatype.Reader) value.Value {
		ch := &chain{heap: in.Heap}
		for chunks := in.Length(); chunks > 0 && in.Err() == nil; chunks-- {
			count, content := int(in.Length()), in.String()
			if len(content) == 0 {
				in.Fail(errors.New("an empty chunk"))
				break
			}
			c := ch.insertChunk(ch.chunks)
			*c, ch.elements = chunk{memory: content, end: len(content), count: count}, ch.elements+count
			ch.reallocate(c, c.used())
		}
		return value.Value{Type: value.List, Object: ch}
	},
}
