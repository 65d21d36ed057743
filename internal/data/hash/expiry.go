package hash

import (
	"iter"
	"slices"

	"shoal/internal/config"
	"shoal/internal/data/datatype"
	"shoal/internal/data/dict"
	"shoal/internal/data/pack"
	"shoal/internal/data/sample"
	"shoal/internal/data/value"
)

// OpenAt is Open, with the fields hidden that are past their time. With 0, none is.
func (h *Hash) OpenAt(v *value.Value, now int64) {
	if h.Open(v); v.Form == value.Extended {
		h.now = now
	}
}

// Store sets v's content and form to the hash's. Bytes last until Release.
func (h *Hash) Store(v *value.Value) {
	h.Dict.Store(v)
	if v.Form = 0; h.Expires() {
		v.Form = value.Extended
	}
}

func (h *Hash) hides(r dict.Record) bool { return h.now != 0 && r.Past(h.now) }

// Find returns a field's record, or nil.
func (h *Hash) Find(field []byte) dict.Record {
	if r := h.Dict.Find(field); r != nil && !h.hides(r) {
		return r
	}
	return nil
}

// Len counts the fields that are not hidden.
func (h *Hash) Len() int {
	if h.now == 0 {
		return h.Dict.Len()
	}
	return h.Dict.Len() - h.CountPast(h.now)
}

// All yields the fields that are not hidden.
func (h *Hash) All() iter.Seq[dict.Record] {
	all, now := h.Dict.All(), h.now
	return func(yield func(dict.Record) bool) {
		all(func(r dict.Record) bool { return now != 0 && r.Past(now) || yield(r) })
	}
}

// Scan is the dict's, without the hidden fields.
func (h *Hash) Scan(cursor uint64, count int, visit func(dict.Record)) (next uint64) {
	return h.Dict.Scan(cursor, count, func(r dict.Record) {
		if !h.hides(r) {
			visit(r)
		}
	})
}

// Random returns any field that is not hidden. There must be one.
func (h *Hash) Random() dict.Record {
	for {
		// Even with one field left, this takes about as long as a pass over all.
		if r := h.Dict.Random(); !h.hides(r) {
			return r
		}
	}
}

// Sample yields random fields that are not hidden. There must be one.
func (h *Hash) Sample(r sample.Request) iter.Seq[dict.Record] {
	left, all := h.Len(), h.Dict.Len()
	if left == all {
		return h.Dict.Sample(r)
	}
	if r.Count < left/4 && !h.Packed() {
		return h.sampleFew(r)
	}
	records := slices.Collect(h.All())
	return func(yield func(dict.Record) bool) {
		r.Positions(left)(func(i int) bool { return yield(records[i]) })
	}
}

func (h *Hash) sampleFew(r sample.Request) iter.Seq[dict.Record] {
	own := *h
	return func(yield func(dict.Record) bool) {
		seen := map[*byte]bool{}
		for wanted := r.Count; wanted > 0; {
			if record := own.Random(); !seen[&record[0]] {
				if wanted, seen[&record[0]] = wanted-1, !r.Repeats; !yield(record) {
					return
				}
			}
		}
	}
}

var expiry = datatype.Expiry{
	Next: func(v value.Value, from int64) int64 {
		var h Hash
		h.Open(&v)
		return h.NextDeadline(from)
	},
	Last: func(v value.Value) (last int64) {
		var h Hash
		h.Open(&v)
		for r := range h.All() {
			if r.Deadline() == 0 {
				return 0
			}
			last = max(last, r.Deadline())
		}
		return last
	},
	Left: func(v value.Value, now int64) int {
		var h Hash
		h.OpenAt(&v, now)
		return h.Len()
	},
	Reap:    reap,
	Command: "HDEL",
	// Redis raises it among the events of hashes, and Valkey among those of expiry.
	Event: "hexpired", Class: config.HashEvents | config.ExpiredEvents,
}

func reap(v *value.Value, now int64, limit int) (names [][]byte) {
	// enough bounds the record in the log, but for its last name.
	const enough = 16 << 10
	var h Hash
	var digits pack.Digits
	var text []byte
	h.Open(v)
	for r := range h.ByDeadline() {
		if !r.Past(now) || len(names) == limit || len(text) >= enough {
			break
		}
		start := len(text)
		text = append(text, r.Name().Text(&digits)...)
		names = append(names, text[start:])
	}
	for _, name := range names {
		h.Delete(name)
	}
	h.Store(v)
	return names
}

// Retime replaces, in place, each deadline of a hash that no keyspace holds. change must
// return a time from 1 to dict.MaxDeadline.
func Retime(v value.Value, change func(at int64) int64) {
	var h Hash
	var digits pack.Digits
	h.Open(&v)
	for r := range h.All() { // A stamp keeps its size, so no record moves.
		if at := r.Deadline(); at != 0 {
			h.SetDeadline(r, r.Name().Text(&digits), change(at))
		}
	}
}

// rebuildDeadlines follows the commands that set the fields. Those that expire together share a command.
func rebuildDeadlines(out *datatype.Commands, key []byte, v value.Value) {
	const framing = 16
	var h Hash
	var digits pack.Digits
	var group []pack.Element
	var at int64
	size := 0
	flush := func() {
		if len(group) == 0 {
			return
		}
		out.Begin("HPEXPIREAT", key, 3+len(group))
		out.BulkInt(at)
		out.BulkString("FIELDS")
		out.BulkInt(int64(len(group)))
		for _, name := range group {
			out.Bulk(name.Text(&digits))
		}
		out.Send()
		group, size = group[:0], 0
	}
	h.Open(&v)
	for r := range h.ByDeadline() {
		more := max(len(r.Name()), len(digits)) + framing
		if r.Deadline() != at || size+more > datatype.Room(key) {
			if flush(); out.Err != nil {
				return
			}
		}
		group, size, at = append(group, r.Name()), size+more, r.Deadline()
	}
	flush()
}
