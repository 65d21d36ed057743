package datatype

import (
	"shoal/internal/config"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
)

// A Format is a version of RDB. After 11 it forked: Redis went on from 12 and
// Valkey from 80, and they give the same codes different meanings.
type Format int

// The formats.
const (
	// Common is the last that both Redis and Valkey read.
	Common  Format = 11
	Redis74 Format = 12
	Valkey9 Format = 80
)

// Extension is how a type writes a value whose Form is value.Extended.
type Extension struct {
	// Format is the first of Redis's that can hold such a value.
	Format Format
	// OnlyRedis says that Valkey9 has no place for what extends the value, and loses it.
	OnlyRedis bool
	// Codes lists those of the descriptor's that Common lacks.
	Codes []Code
	// Code and Write stand for the descriptor's. They are given Format, a later one, or Valkey9.
	Code  func(v value.Value, f Format) Code
	Write func(out *rdbwire.Encoder, v value.Value, f Format)
}

// CodeIn returns the encoding in which WriteIn writes a value.
func (d *Descriptor) CodeIn(v value.Value, f Format) Code {
	if v.Form == value.Extended {
		return d.Extension.Code(v, f)
	}
	return d.Code(v)
}

// WriteIn writes a value of any form.
func (d *Descriptor) WriteIn(out *rdbwire.Encoder, v value.Value, f Format) {
	if v.Form == value.Extended {
		d.Extension.Write(out, v, f)
	} else {
		d.Write(out, v)
	}
}

// Expiry is how the keyspace finds and deletes the elements of a value that expire by
// themselves. Only an extended value has such. An element is past its time if its
// deadline, in Unix milliseconds, is before now.
type Expiry struct {
	// Next returns the first deadline that is not before a time, or 0.
	Next func(v value.Value, from int64) int64
	// Last returns the latest deadline, or 0 if some element has none.
	Last func(v value.Value) int64
	// Left counts the elements that are not past their time.
	Left func(v value.Value, now int64) int
	// Reap deletes, in place, from 1 to limit elements that are, and returns copies of
	// their names. Some element is left.
	Reap func(v *value.Value, now int64, limit int) (names [][]byte)

	// Command deletes named elements from a key. The log gets it for those that are reaped.
	Command string
	// Event, of that Class, is the keyspace notification.
	Event string
	Class config.Events
}
