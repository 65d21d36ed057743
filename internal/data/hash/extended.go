package hash

import (
	"errors"

	"shoal/internal/data/datatype"
	"shoal/internal/data/dict"
	"shoal/internal/data/pack"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
	"shoal/internal/wire/rdbwire/packed"
	"shoal/internal/wire/resp"
)

// The encodings of a hash whose fields may expire.
const (
	// codeValkey has a count, and each field with its value and a time, which is -1 for none.
	codeValkey datatype.Code = 22
	// codeRedis has the least time, a count, and each field and value after its distance
	// from that time plus one, or 0 for none.
	codeRedis datatype.Code = 24
	// codeRedisListpack has the least time, and a listpack of fields, values and times.
	codeRedisListpack datatype.Code = 25
	// The release candidates of Redis 7.4 wrote those two without the least time, as 22 and 23.
	codeEarlyListpack datatype.Code = 23
)

var extendedCodes = []datatype.Code{codeValkey, codeEarlyListpack, codeRedis, codeRedisListpack}

var extension = datatype.Extension{
	Format: datatype.Redis74,
	Codes:  extendedCodes,
	Code: func(_ value.Value, f datatype.Format) datatype.Code {
		if f == datatype.Valkey9 {
			return codeValkey
		}
		return codeRedis // which Redis packs as it reads, if it is small
	},
	Write: writeExtended,
}

func writeExtended(out *rdbwire.Encoder, v value.Value, f datatype.Format) {
	var h Hash
	var digits pack.Digits
	h.Open(&v)
	valkey, least := f == datatype.Valkey9, h.NextDeadline(0)
	if !valkey {
		out.Int64(least)
	}
	out.Length(uint64(h.Len()))
	for r := range h.All() {
		at := r.Deadline()
		if !valkey {
			out.Length(uint64(max(0, at-least+1)))
		}
		out.String(r.Name().Text(&digits))
		out.String(r.Value().Text(&digits))
		if valkey && at == 0 {
			out.Int64(-1)
		} else if valkey {
			out.Int64(at)
		}
	}
}

var errDeadline = errors.New("a hash field has an invalid expiry time")

// add stores a field that has been read.
func (h *Hash) add(in *datatype.Reader, field, val []byte, at int64) {
	switch {
	case in.Err() != nil:
	case at < 0:
		in.Fail(errDeadline)
	case !h.PutUntil(field, val, min(at, dict.MaxDeadline)):
		in.Fail(errors.New("a hash has a field twice"))
	}
}

func (h *Hash) readExtended(in *datatype.Reader, encoding datatype.Code) {
	least := int64(1)
	if encoding == codeRedis || encoding == codeRedisListpack {
		least = in.Int64()
	}
	if encoding == codeRedisListpack || encoding == codeEarlyListpack {
		h.readTriples(in)
		return
	}
	var field, val []byte
	for n := in.Length(); n > 0 && in.Err() == nil; n-- {
		var at int64
		if in.Format != datatype.Valkey9 {
			if distance := in.Length(); distance != 0 {
				at = min(least, dict.MaxDeadline) + int64(min(distance-1, dict.MaxDeadline))
			}
		}
		field = append(field[:0], in.String()...)
		val = append(val[:0], in.String()...)
		if in.Format == datatype.Valkey9 {
			if at = in.Int64(); at == -1 || at == 0 {
				at++ // to none, or to the earliest time
			}
		}
		h.add(in, field, val, at)
	}
}

func (h *Hash) readTriples(in *datatype.Reader) {
	var pair [2][]byte
	place := 0
	for s := range in.Members(packed.OpenListpack, 0) {
		if place < len(pair) {
			pair[place] = append(pair[place][:0], s...)
		} else if at, ok := resp.ParseInt(s); ok {
			h.add(in, pair[0], pair[1], at)
		} else {
			in.Fail(errDeadline)
		}
		place = (place + 1) % (len(pair) + 1)
	}
	if place != 0 {
		in.Fail(errors.New("a hash has a field without a value or a time"))
	}
}
