// Package zsetcmd holds the commands on sorted sets, and lends the GEO commands
// its ways to read and write one. It may import whatever a command family may.
package zsetcmd

import (
	"iter"
	"slices"

	"shoal/internal/data/value"
	"shoal/internal/data/zset"
	"shoal/internal/engine"
)

const (
	growing  = engine.Write | engine.DenyOOM
	fastRead = engine.ReadOnly | engine.Fast

	keyRead     = engine.RO | engine.Reads
	keyReplaced = engine.OW | engine.Updates
)

// Commands returns the family.
func Commands() []*engine.Spec {
	specs := slices.Concat(addCommands(), memberCommands(), rangeCommands(), removeCommands(), popCommands(), combineCommands())
	for _, spec := range specs {
		spec.Group = engine.SortedSets
	}
	return specs
}

// Entry is a member with its score.
type Entry struct {
	Member []byte
	Score  float64
}

// Each yields the entries.
func Each(entries []Entry) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		for _, e := range entries {
			if !yield(e.Member, e.Score) {
				return
			}
		}
	}
}

// Read opens the set at a key. A missing key gives an empty one.
func Read(c *engine.Call, key []byte) (zset.Set, error) {
	v, _, err := c.Get(key, value.SortedSet)
	return zset.Read(v), err
}

// Store makes n distinct members the content of a key, whatever it held, and replies with n.
func Store(c *engine.Call, event engine.Event, key []byte, n int, members iter.Seq2[[]byte, float64]) {
	if n == 0 {
		c.Delete(key)
	} else {
		c.Keys.Put(key, zset.Build(c.Keys.Heap(key), limits(c), n, members))
		c.Notify(event, key)
	}
	c.Reply.Count(n)
}

// LogStored logs the result of a Store in place of its command, for an option that the reader of the log may not know.
func LogStored(c *engine.Call, key []byte, entries []Entry) {
	const perCommand = 1024
	c.LogCommand("DEL", key)
	for some := range slices.Chunk(entries, perCommand) {
		w := c.Log(2 + 2*len(some))
		if w == nil {
			return
		}
		w.BulkString("ZADD")
		w.Bulk(key)
		for _, e := range some {
			w.Double(e.Score)
			w.Bulk(e.Member)
		}
	}
}

func limits(c *engine.Call) zset.Limits {
	return zset.Limits{Members: c.Settings.ZSetMaxListpackEntries, Length: c.Settings.ZSetMaxListpackValue}
}

// edited is a set that is open for changing. If it is changed, it must be saved.
type edited struct {
	zset.Set
	key      []byte
	expireAt int64
}

func (s *edited) open(c *engine.Call, key []byte) error {
	v, _, err := c.Edit(key, value.SortedSet)
	s.Set, s.key, s.expireAt = zset.Edit(v, c.Keys.Heap(key), limits(c)), key, v.ExpireAt
	return err
}

// save stores the set, or deletes its key if it is empty.
func (s *edited) save(c *engine.Call, event engine.Event) {
	if s.Len() == 0 {
		c.DeleteEmptied(event, s.key)
	} else {
		c.Keys.Put(s.key, s.Value(s.expireAt))
		c.Notify(event, s.key)
	}
	s.Close()
}

// layout is how a reply lists members.
type layout uint8

const (
	bare   layout = iota
	flat          // each is followed by its score
	nested        // each is an array, with its score
)

// layoutOf returns the usual layout for the client's protocol.
func layoutOf(c *engine.Call, withScores bool) layout {
	switch {
	case !withScores:
		return bare
	case c.Reply.RESP3:
		return nested
	}
	return flat
}

func (l layout) announce(c *engine.Call, members int) {
	if l == flat {
		members *= 2
	}
	c.Reply.Array(members)
}

func (l layout) write(c *engine.Call, member []byte, score float64) {
	if l == nested {
		c.Reply.Array(2)
	}
	if c.Reply.Bulk(member); l != bare {
		c.Reply.Double(score)
	}
}

// writeRange writes n members from a rank on, without announcing them.
func (l layout) writeRange(c *engine.Call, s *zset.Set, start, n int, reversed bool) {
	for member, score := range s.Range(start, n, reversed) {
		l.write(c, member, score)
	}
}
