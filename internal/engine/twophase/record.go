package twophase

import (
	"bytes"
	"cmp"
	"fmt"

	"shoal/internal/base/database"
	"shoal/internal/topology"
	"shoal/internal/wire/compact"
)

// ID names one attempt at a transaction.
type ID struct {
	// Home is the shard whose master runs the attempt, in that epoch.
	Home  topology.ShardID
	Epoch uint64
	Seq   uint64
}

func (id ID) String() string { return fmt.Sprintf("%s:%d:%d", id.Home, id.Epoch, id.Seq) }

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Home, other.Home), cmp.Compare(id.Epoch, other.Epoch), cmp.Compare(id.Seq, other.Seq))
}

// Write appends the id to a record.
func (id ID) Write(w *compact.Writer) {
	w.Text(string(id.Home))
	w.Number(id.Epoch)
	w.Number(id.Seq)
}

// ReadID takes an id from a record.
func ReadID(r *compact.Reader) ID { return ID{topology.ShardID(r.Text()), r.Number(), r.Number()} }

// Share is what an attempt has done on one shard.
type Share struct {
	// Keys are those that it wrote, read or watched. All means every key.
	Keys []database.Key
	All  bool
	// Effects are its writes as commands, which begin in one database and end in another, or the same.
	Effects     []byte
	First, Last database.ID
}

// WriteKeys appends keys to a record.
func WriteKeys(w *compact.Writer, keys []database.Key) {
	w.Count(len(keys))
	for _, key := range keys {
		w.Count(int(key.DB))
		w.Text(key.Name)
	}
}

// ReadKeys takes keys from a record.
func ReadKeys(r *compact.Reader) (keys []database.Key) {
	for range r.Count() {
		keys = append(keys, database.Key{DB: database.ID(r.Below(database.Max)), Name: r.Text()})
	}
	return keys
}

// RecordKind is what a record says.
type RecordKind uint8

// The kinds of record.
const (
	// NoRecord goes with the effects of an attempt that only its home has written for.
	NoRecord RecordKind = iota
	// Prepared and Resolved are a participant's. The second goes with the effects, if the attempt committed.
	Prepared
	Resolved
	// Committed and Forgotten are a home's. The first goes with its own effects.
	Committed
	Forgotten
	recordKinds
)

// Record is a change to a Ledger, as a log carries it.
type Record struct {
	Kind RecordKind
	ID   ID
	// Share is set for Prepared.
	Share Share
	// Participants are those that have prepared, for Committed.
	Participants []topology.ShardID
}

// recordMark begins a record, and gives the version of its format. A log carries a
// record as the argument of PING, which Redis passes over.
const recordMark = "shoal-attempt-1 "

// IsRecord reports whether the argument of a logged PING is a record.
func IsRecord(text []byte) bool { return bytes.HasPrefix(text, []byte(recordMark)) }

// Append appends the record's bytes.
func (r *Record) Append(dst []byte) []byte {
	w := compact.Writer(append(dst, recordMark...))
	w.Count(int(r.Kind))
	r.ID.Write(&w)
	if r.Kind == Prepared {
		WriteKeys(&w, r.Share.Keys)
		w.Flags(r.Share.All)
		w.Count(int(r.Share.First))
		w.Count(int(r.Share.Last))
		w.Bytes(r.Share.Effects)
	}
	w.Count(len(r.Participants))
	for _, shard := range r.Participants {
		w.Text(string(shard))
	}
	return w
}

// ParseRecord returns a record that shares no memory with text.
func ParseRecord(text []byte) (Record, error) {
	in := compact.Reader{Rest: bytes.TrimPrefix(text, []byte(recordMark))}
	r := Record{Kind: RecordKind(in.Below(int(recordKinds))), ID: ReadID(&in)}
	if r.Kind == Prepared {
		r.Share.Keys = ReadKeys(&in)
		in.Flags(&r.Share.All)
		r.Share.First, r.Share.Last = database.ID(in.Below(database.Max)), database.ID(in.Below(database.Max))
		r.Share.Effects = bytes.Clone(in.Bytes())
	}
	for range in.Count() {
		r.Participants = append(r.Participants, topology.ShardID(in.Text()))
	}
	return r, in.End()
}
