// Package streamcmd holds the commands on streams and their consumer groups. It may
// import whatever a command family may.
package streamcmd

import (
	"iter"
	"slices"

	"shoal/internal/data/stream"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

const varies = "nondeterministic_output"

// Commands returns the family.
func Commands() []*engine.Spec {
	onGroups := slices.Concat(readCommands(), groupCommands(), pendingCommands(), claimCommands(), releaseCommands(), producerCommands())
	for _, spec := range onGroups {
		if spec.Run != nil {
			spec.Flags |= engine.Bookkeeping
		}
		for _, sub := range spec.Subcommands {
			sub.Flags |= engine.Bookkeeping
		}
	}
	specs := slices.Concat(addCommands(), deleteCommands(), rangeCommands(), onGroups, infoCommands())
	for _, spec := range specs {
		spec.Group = engine.Streams
		for _, sub := range spec.Subcommands {
			sub.Group = engine.Streams
		}
	}
	return specs
}

// opened is the stream at a key. Stream is nil if the key is missing.
type opened struct {
	*stream.Stream
	key      []byte
	expireAt int64
}

func read(c *engine.Call, key []byte) (opened, error) {
	v, _, err := c.Get(key, value.Stream)
	return opened{stream.Of(v), key, v.ExpireAt}, err
}

func edit(c *engine.Call, key []byte) (opened, error) {
	v, _, err := c.Edit(key, value.Stream)
	return opened{stream.Of(v), key, v.ExpireAt}, err
}

func (s opened) missing() bool { return s.Stream == nil }

// save marks the stream as changed.
func (s opened) save(c *engine.Call) {
	c.Keys.Put(s.key, s.Value(s.expireAt))
}

func writeID(w *resp.Writer, id stream.ID) {
	var text [stream.MaxIDLen]byte
	w.Bulk(id.Append(text[:0]))
}

func writeEntry(w *resp.Writer, e stream.Entry) {
	w.Array(2)
	writeContent(w, e)
}

// writeContent writes two elements: an entry's ID and its fields.
func writeContent(w *resp.Writer, e stream.Entry) {
	writeID(w, e.ID)
	w.Array(2 * e.Fields)
	for range e.Fields {
		name, text := e.NextField()
		w.Bulk(name)
		w.Bulk(text)
	}
}

// writeArray writes an array of up to limit items, or of all if that is 0, and returns its length.
func writeArray[T any](w *resp.Writer, items iter.Seq[T], limit int64, write func(*resp.Writer, T)) (n int) {
	mark := w.Mark()
	for item := range items {
		write(w, item)
		if n++; int64(n) == limit {
			break
		}
	}
	w.ArrayAt(mark, n)
	return n
}

// intOr reads argument i as an integer, and returns refusal if it is none.
func intOr(c *engine.Call, i int, refusal engine.Error) (int64, error) {
	n, ok := resp.ParseInt(c.Args[i])
	if !ok {
		return 0, refusal
	}
	return n, nil
}
