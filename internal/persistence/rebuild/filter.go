package rebuild

import (
	"shoal/internal/data/filter"
	"shoal/internal/data/value"
)

func (e *Encoder) filter(key []byte, v value.Value) {
	name := "BF.LOADCHUNK"
	if v.Type == value.Cuckoo {
		name = "CF.LOADCHUNK"
	}
	f := filter.Of(v)
	e.payload = append(e.payload[:0], f.Header()...)
	for cursor := filter.FirstCursor; cursor != 0 && e.err == nil; {
		e.begin(name, key, 2)
		e.out.BulkInt(int64(cursor))
		e.out.Bulk(e.payload)
		e.send()
		e.payload, cursor = filter.NextChunk(e.payload[:0], f, cursor, room(key))
	}
}
