package filtercmd

import (
	"shoal/internal/data/filter"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

// maxChunk bounds a reply of SCANDUMP.
const maxChunk = 1 << 20

// chunkDialect is where the SCANDUMP and LOADCHUNK of the two types differ.
type chunkDialect struct {
	badScanCursor, badLoadCursor, badHeader, badChunk engine.Error
	// endsWithNull makes the last chunk null instead of empty, and the only one of a filter without items.
	endsWithNull bool
}

func (k kind[F]) scanDump(c *engine.Call) error {
	cursor, ok := resp.ParseInt(c.Args[2])
	if !ok || cursor < 0 {
		return k.chunks.badScanCursor
	}
	f, err := k.read(c)
	if err != nil {
		return err
	}
	var chunk []byte
	var next int
	switch {
	case k.chunks.endsWithNull && f.Items() == 0:
	case cursor == 0:
		chunk, next = f.Header(), filter.FirstCursor
	default:
		chunk, next = filter.NextChunk(nil, f, int(cursor), maxChunk)
	}
	c.Reply.Array(2)
	c.Reply.Int(int64(next))
	if next == 0 && k.chunks.endsWithNull {
		c.Reply.Null()
	} else {
		c.Reply.Bulk(chunk)
	}
	return nil
}

func (k kind[F]) loadChunk(c *engine.Call) error {
	cursor, ok := resp.ParseInt(c.Args[2])
	if !ok {
		return k.chunks.badLoadCursor
	}
	if cursor == filter.FirstCursor {
		return k.reserve(c, k.onLoad, func(heap *value.Heap) (filter.Filter, error) {
			f, err := filter.Open(heap, k.valueType, c.Args[3])
			if err != nil {
				return nil, k.chunks.badHeader
			}
			return f, nil
		})
	}
	f, v, err := k.edit(c)
	if err != nil {
		return err
	}
	if filter.LoadChunk(f, int(cursor), c.Args[3]) != nil {
		return k.chunks.badChunk
	}
	save(c, v, k.onLoad)
	return c.OK()
}
