package backup

import (
	"shoal/internal/base/database"
	"shoal/internal/base/glob"
	"shoal/internal/data"
	"shoal/internal/data/value"
	"shoal/storage"
)

// A choice says which keys a restore takes.
type choice struct {
	// now is the Unix millisecond by which a key counts as expired.
	now int64
	// match is the pattern of the keys to take, or "" for all.
	match string
	// held says that an import was holding the expiry times.
	held bool
}

// A tally counts the keys that match.
type tally struct {
	chosen, expired int64
	// highest is the last database that holds a chosen key.
	highest database.ID
}

func (c choice) matches(key []byte) bool { return c.match == "" || glob.Match(c.match, key) }

// sift returns a function that gives put the chosen keys, and counts in t.
func (c choice) sift(t *tally, put func(storage.Record) error) func(storage.Record) error {
	return func(r storage.Record) error {
		switch {
		case !c.matches(r.Key) || !clean(&r, c.held):
			return nil
		case expired(r.Value, c.now):
			t.expired++
			return nil
		}
		t.chosen, t.highest = t.chosen+1, max(t.highest, r.DB)
		return put(r)
	}
}

// expired reports whether a key, or every field of it, is past its time.
func expired(v value.Value, now int64) bool {
	if v.ExpireAt != 0 && v.ExpireAt <= now {
		return true
	}
	elements := data.Of(v.Type).Expiry
	return v.Form == value.Extended && elements != nil && elements.Left(v, now) == 0
}
