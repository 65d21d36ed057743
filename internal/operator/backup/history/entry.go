package history

import (
	"cmp"
	"slices"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/operator/feed"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/internal/wire/compact"
)

// Snapshot is a file that replaces all that some slots held.
type Snapshot struct {
	File  string           `json:"file"`
	Slots topology.SlotSet `json:"slots"`
	// Bytes and SHA256 are those of the RDB file within.
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// Shared is a cluster's users and settings.
type Shared struct {
	// Time is when they were read.
	Time time.Time `json:"time"`
	// Users is an ACL file.
	Users    []byte            `json:"users"`
	Settings map[string]string `json:"settings"`
}

func writeTime(w *compact.Writer, t time.Time) { w.Number(uint64(t.UnixMicro())) }

func readTime(r *compact.Reader) time.Time { return logmark.ReadTime(r).Wall() }

// kinds gives each kind of command its number in a file.
var kinds = [...]feed.Kind{feed.OnKeys, feed.FlushAll, feed.FlushDB, feed.SwapDB, feed.OnCatalog}

func writeChange(w *compact.Writer, change *feed.Change) {
	writeTime(w, change.Time)
	w.Count(len(change.Commands))
	for i := range change.Commands {
		c := &change.Commands[i]
		w.Count(slices.Index(kinds[:], c.Kind))
		w.Number(uint64(c.DB))
		w.Count(len(c.Args))
		for _, arg := range c.Args {
			w.Bytes(arg)
		}
		logmark.WriteSlots(w, c.Slots)
	}
}

// readChange fills change, and uses its memory again. Each argument's capacity reaches
// to the end of the block, so it tells the argument from an equal one.
func readChange(r *compact.Reader, change *feed.Change) (err error) {
	change.Time = readTime(r)
	n := r.Count()
	change.Commands = slices.Grow(change.Commands[:0], n)[:n]
	for i := range change.Commands {
		c := &change.Commands[i]
		c.Kind, c.DB = kinds[r.Below(len(kinds))], database.ID(r.Below(database.Max))
		c.Args, c.Keys = c.Args[:0], c.Keys[:0]
		for range r.Count() {
			size := r.Count()
			c.Args, r.Rest = append(c.Args, r.Rest[:size]), r.Rest[size:]
		}
		if c.Slots = logmark.ReadSlots(r); len(c.Args) == 0 {
			return compact.ErrMalformed
		}
		if c.Kind == feed.OnKeys {
			if c.Keys, err = feed.AppendKeys(c.Keys, c.Args); err != nil {
				return err
			}
		}
	}
	// A fault empties the reader.
	if len(r.Rest) == 0 {
		return r.End()
	}
	return nil
}

// AppendRenamed appends the arguments of a command that Read has shown, with other names for its keys.
func AppendRenamed(dst [][]byte, c *feed.Command, rename func(key []byte) []byte) [][]byte {
	start := len(dst)
	dst = append(dst, c.Args...)
	for _, key := range c.Keys {
		at, _ := slices.BinarySearchFunc(c.Args, key, func(a, b []byte) int { return cmp.Compare(cap(b), cap(a)) })
		dst[start+at] = rename(key)
	}
	return dst
}
