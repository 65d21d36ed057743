// Package rebuild spells a key's value as the commands that build it again, none
// of them large, so that a huge value holds up nobody where it arrives. They are
// commands that Redis has too, though only Shoal reads the chunks of a filter.
package rebuild

import (
	"shoal/internal/data"
	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/persistence/rdb"
)

// maxWhole is the size up to which RESTORE is tried. A payload may be larger
// than the value, so its length is checked too.
const maxWhole = datatype.MaxCommand / 2

// Encoder keeps buffers between keys. The zero Encoder is ready for use, by one
// goroutine at a time.
type Encoder struct {
	// ForShoal says that the reader takes a payload in any form of RDB.
	ForShoal bool
	out      datatype.Commands
}

// Encode calls emit with each command, in RESP, that gives key the value v and
// its expiry, whatever it held before. A command is valid only during the call.
// The expiry comes last. Encode stops at emit's first error, and returns it.
func (e *Encoder) Encode(key []byte, v value.Value, emit func(command []byte) error) error {
	out := &e.out
	out.Emit, out.Err = emit, nil
	if e.whole(key, v) {
		out.Send()
		return out.Err
	}
	if v.Type != value.String {
		out.Begin("DEL", key, 0)
		out.Send()
	}
	data.Of(v.Type).Rebuild(out, key, v)
	if v.ExpireAt != 0 {
		out.Begin("PEXPIREAT", key, 1)
		out.BulkInt(v.ExpireAt)
		out.Send()
	}
	return out.Err
}

// whole spells a small value and its expiry as one command, and reports whether it did.
func (e *Encoder) whole(key []byte, v value.Value) bool {
	out := &e.out
	if v.Type == value.String {
		if len(v.Bytes) > datatype.Room(key) || v.ExpireAt == 0 {
			return false
		}
		out.Begin("SET", key, 3)
		out.Bulk(v.Bytes)
		out.BulkString("PXAT")
		out.BulkInt(v.ExpireAt)
		return true
	}
	// Redis and Valkey share no payload for an extended value, but they do share its commands.
	if v.Form == value.Extended && !e.ForShoal || len(v.Bytes) > maxWhole || v.Object != nil && v.Object.Size() > maxWhole {
		return false
	}
	if out.Scratch = rdb.AppendPayload(out.Scratch[:0], v, false); len(out.Scratch) > datatype.Room(key) {
		return false
	}
	out.Begin("RESTORE", key, 4)
	out.BulkInt(v.ExpireAt)
	out.Bulk(out.Scratch)
	out.BulkString("REPLACE")
	out.BulkString("ABSTTL")
	return true
}
