package feed

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"math"
	"strings"

	"shoal/internal/base/database"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/internal/wire/compact"
)

// cursorPrefix gives the version of a cursor's text.
const cursorPrefix = "1."

// Cursor is a place between two events. A Reader that is opened there, by any node,
// goes on with no gap and no repeat. The zero Cursor is the start, before any copy.
//
// Its text has only letters, digits and "-_.", and takes about 50 bytes for each shard.
type Cursor struct {
	cluster string
	coverage
	// reported is the time of the last Progress.
	reported logmark.Time
	shards   []place
}

// place is how far one shard's log has been yielded.
type place struct {
	shard string
	position
	// time is that of the last mark. The log is known only after start.
	time, start logmark.Time
	// rewind is how many bytes ago the oldest attempt in doubt was prepared. taken has a
	// bit for each such attempt, in order, whose effects have been yielded.
	rewind int64
	taken  []byte
	// inherited counts the attempts in doubt that were prepared before start.
	inherited int
}

// position is between two records of a log. Without a log, the shard has yet to be reached.
type position struct {
	log    string
	offset int64
	db     database.ID
}

// coverage is what stands between the events so far and the cluster's data.
type coverage struct {
	// lacking has the slots that await a copy, or the end of one.
	lacking topology.SlotSet
	// cuts are the copies that some shard's log may yet be behind.
	cuts []cut
	// since is the earliest time that can be whole, and whole says that it has been reached.
	since logmark.Time
	whole bool
}

// cut says that a copy has every change to some slots before a time.
type cut struct {
	slots topology.SlotSet
	time  logmark.Time
}

// IsZero reports whether c is the start.
func (c Cursor) IsZero() bool { return c.cluster == "" }

// String returns the text that ParseCursor reads. That of the zero Cursor is empty.
func (c Cursor) String() string {
	if c.IsZero() {
		return ""
	}
	w := make(compact.Writer, 0, 32+32*len(c.shards))
	writeHex(&w, c.cluster)
	w.Flags(c.whole)
	w.Number(uint64(c.reported))
	w.Number(uint64(c.since))
	logmark.WriteSlots(&w, c.lacking)
	w.Count(len(c.cuts))
	for _, cut := range c.cuts {
		logmark.WriteSlots(&w, cut.slots)
		w.Number(uint64(cut.time))
	}
	w.Count(len(c.shards))
	for _, p := range c.shards {
		writeHex(&w, p.shard)
		writeHex(&w, p.log)
		for _, n := range [...]int64{p.offset, int64(p.db), int64(p.time), int64(p.start), p.rewind, int64(p.inherited)} {
			w.Number(uint64(n))
		}
		w.Bytes(p.taken)
	}
	return cursorPrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(w, crc32.ChecksumIEEE(w)))
}

// ParseCursor reads a cursor's text, with any space around it. Its error wraps ErrMalformed.
func ParseCursor(text string) (Cursor, error) {
	if text = strings.TrimSpace(text); text == "" {
		return Cursor{}, nil
	}
	malformed := fmt.Errorf("%.24q is not a whole cursor: %w", text, ErrMalformed)
	encoded, known := strings.CutPrefix(text, cursorPrefix)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	end := len(data) - crc32.Size
	if !known || err != nil || end < 0 || binary.BigEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return Cursor{}, malformed
	}
	r := &compact.Reader{Rest: data[:end]}
	c := Cursor{cluster: hex.EncodeToString(r.Bytes())}
	r.Flags(&c.whole)
	c.reported, c.since, c.lacking = logmark.ReadTime(r), logmark.ReadTime(r), logmark.ReadSlots(r)
	for range r.Count() {
		c.cuts = append(c.cuts, cut{logmark.ReadSlots(r), logmark.ReadTime(r)})
	}
	for range r.Count() {
		p := place{shard: hex.EncodeToString(r.Bytes())}
		p.position = position{hex.EncodeToString(r.Bytes()), readOffset(r), database.ID(r.Below(database.Max))}
		p.time, p.start, p.rewind = logmark.ReadTime(r), logmark.ReadTime(r), readOffset(r)
		p.inherited, p.taken = r.Below(math.MaxInt32), r.Bytes()
		c.shards = append(c.shards, p)
	}
	if r.End() != nil || c.IsZero() {
		return Cursor{}, malformed
	}
	return c, nil
}

func readOffset(r *compact.Reader) int64 { return int64(r.Number() & math.MaxInt64) }

func writeHex(w *compact.Writer, digits string) {
	packed, _ := hex.DecodeString(digits) // Ids are checked as they arrive.
	w.Bytes(packed)
}

// MarshalText lets a Cursor be a string in JSON.
func (c Cursor) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText is ParseCursor.
func (c *Cursor) UnmarshalText(text []byte) (err error) {
	*c, err = ParseCursor(string(text))
	return err
}
