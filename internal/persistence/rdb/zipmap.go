package rdb

import (
	"bytes"
	"encoding/binary"
	"errors"

	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
)

const (
	codePlainHash code = 4
	// codeZipmap is a small hash of Redis before 2.6. Both peers still read it.
	codeZipmap code = 9

	// In place of a length, these say that four bytes hold it, or that the zipmap ends.
	zipmapLong, zipmapEnd = 254, 255
)

var errZipmap = errors.New("a zipmap is damaged")

// zipmap spells the hash in the plain encoding, and reads that.
func (in *input) zipmap() value.Value {
	items, ok := splitZipmap(in.String())
	if !ok {
		in.Fail(errZipmap)
		return value.Value{}
	}
	var spelled bytes.Buffer
	out := rdbwire.NewEncoder(&spelled, nil)
	out.Length(uint64(len(items) / 2))
	for _, item := range items {
		out.String(item)
	}
	_ = out.Finish() // It writes to a bytes.Buffer, which does not fail.
	plain := *in
	plain.Decoder = rdbwire.DecoderOf(spelled.Bytes())
	v := plain.value(codePlainHash)
	if plain.Err() != nil {
		in.Fail(errZipmap)
	}
	return v
}

// splitZipmap returns the fields and values in turn. The first byte is only a hint of
// their number. A value's length is followed by the count of unused bytes after the value.
func splitZipmap(p []byte) (items [][]byte, ok bool) {
	if len(p) == 0 {
		return nil, false
	}
	for p = p[1:]; len(p) > 1 && p[0] != zipmapEnd; {
		length, header, unused := uint64(p[0]), 1, uint64(0)
		if length == zipmapLong {
			if header += 4; len(p) <= header {
				return nil, false
			}
			length = uint64(binary.LittleEndian.Uint32(p[1:]))
		}
		if len(items)%2 == 1 {
			unused = uint64(p[header])
			header++
		}
		if p = p[header:]; length+unused > uint64(len(p)) {
			return nil, false
		}
		items, p = append(items, p[:length]), p[length+unused:]
	}
	return items, len(p) == 1 && p[0] == zipmapEnd && len(items)%2 == 0
}
