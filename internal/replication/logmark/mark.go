// Package logmark owns what a log carries for the change feed: the time, and notes on
// moves, flushes and transactions. Each mark is the argument of a PING, which Redis
// passes over. docs/changes.md says what a reader does with them.
package logmark

import (
	"bytes"
	"math"
	"time"

	"shoal/internal/topology"
	"shoal/internal/wire/compact"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// Time is in Unix microseconds, but runs ahead of a wall clock where order requires it. Zero is none.
type Time int64

// Wall returns t as a time of day.
func (t Time) Wall() time.Time { return time.UnixMicro(int64(t)) }

// Kind is what a mark says.
type Kind uint8

// The kinds. The first three have a Time, which is that of every record up to the next such mark.
const (
	// Tick has nothing else.
	Tick Kind = iota
	// Released says that keys of Slots may go on in the log of Shard.
	Released
	// Received says that what follows for Slots comes after the time After in the log of
	// Shard. With no Shard, nobody knows what it comes after.
	Received
	// Moving says that the next commands of its transaction only carry keys or scripts
	// from one shard to another, and Moved that no more do.
	Moving
	Moved
	// Scope names the Slots that the next flush or SWAPDB works on.
	Scope
	// Asked says that the next commands of a transaction across shards, up to Answered,
	// were sent on by the shard that their slot is leaving, and so follow that one's.
	Asked
	Answered
	// Decided says that the home committed its transaction by the time After.
	Decided
	kinds
)

// Mark is one such record.
type Mark struct {
	Kind        Kind
	Time, After Time
	Shard       topology.ShardID
	Slots       topology.SlotSet
	// Split, in a Scope, has the slots of which the shard may hold only some keys.
	Split topology.SlotSet
	// First, in a Received, is the id of the log's own shard if that has no slot and no key yet.
	First topology.ShardID
}

// prefix begins a mark, and gives the version of its format.
const prefix = "shoal-mark-1 "

// Is reports whether the argument of a logged PING is a mark.
func Is(text []byte) bool { return bytes.HasPrefix(text, []byte(prefix)) }

// AppendText appends the argument of the mark's PING.
func (m *Mark) AppendText(dst []byte) []byte {
	w := compact.Writer(append(dst, prefix...))
	w.Count(int(m.Kind))
	w.Number(uint64(m.Time))
	if m.Kind.hasDetails() {
		w.Number(uint64(m.After))
		w.Text(string(m.Shard))
		WriteSlots(&w, m.Slots)
		WriteSlots(&w, m.Split)
		w.Text(string(m.First))
	}
	return w
}

func (k Kind) hasDetails() bool { return k == Released || k == Received || k == Scope || k == Decided }

// Append appends the mark's PING.
func (m *Mark) Append(dst []byte) []byte {
	var text [64]byte
	w := resp.Writer{Buf: dst}
	w.Array(2)
	w.BulkString("PING")
	w.Bulk(m.AppendText(text[:0]))
	return w.Buf
}

// Parse reads what AppendText wrote.
func Parse(text []byte) (Mark, error) {
	r := &compact.Reader{Rest: bytes.TrimPrefix(text, []byte(prefix))}
	m := Mark{Kind: Kind(r.Below(int(kinds))), Time: ReadTime(r)}
	if m.Kind.hasDetails() {
		m.After, m.Shard, m.Slots, m.Split = ReadTime(r), topology.ShardID(r.Text()), ReadSlots(r), ReadSlots(r)
		m.First = topology.ShardID(r.Text())
	}
	return m, r.End()
}

// ReadTime takes a time from a record.
func ReadTime(r *compact.Reader) Time { return Time(r.Number() & (math.MaxInt64 >> 1)) }

// WriteSlots appends a set of slots to a record.
func WriteSlots(w *compact.Writer, set topology.SlotSet) {
	w.Count(len(set))
	for _, span := range set {
		w.Count(int(span.First))
		w.Count(int(span.Last - span.First))
	}
}

// ReadSlots takes a set of slots from a record.
func ReadSlots(r *compact.Reader) topology.SlotSet {
	var ranges []slots.Range
	for range r.Count() {
		first := r.Below(slots.Count)
		ranges = append(ranges, slots.Range{First: slots.Slot(first), Last: slots.Slot(first + r.Below(slots.Count-first))})
	}
	return topology.NewSlotSet(ranges...)
}
