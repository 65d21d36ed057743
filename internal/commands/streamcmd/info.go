package streamcmd

import (
	"shoal/internal/data/stream"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

func infoCommands() []*engine.Spec {
	describing := func(spec engine.Spec, describe func(*engine.Call, opened) error) *engine.Spec {
		spec.Flags, spec.Keys = engine.ReadOnly, []engine.KeySpec{engine.Key(2, engine.RO|engine.Reads)}
		spec.Run = func(c *engine.Call) error {
			s, err := read(c, c.Args[2])
			if err != nil {
				return err
			} else if s.missing() {
				return engine.ErrNoSuchKey
			}
			return describe(c, s)
		}
		return &spec
	}
	return []*engine.Spec{{
		Name: "XINFO", Arity: -2, Summary: "Inspects a stream.",
		Subcommands: []*engine.Spec{
			describing(engine.Spec{
				Name: "STREAM", Arity: -3, Summary: "Describes a stream.",
				Difference: "There is no radix tree: `radix-tree-keys` and `radix-tree-nodes` both count the stream's nodes.",
			}, describeStream),
			describing(engine.Spec{Name: "GROUPS", Arity: 3, Summary: "Lists the consumer groups of a stream."}, describeGroups),
			describing(engine.Spec{Name: "CONSUMERS", Arity: 4, Tips: []string{varies}, Summary: "Lists the consumers of a group."}, describeConsumers),
		},
	}}
}

// field writes a name in a map, and returns w for the value.
func field(w *resp.Writer, name string) *resp.Writer {
	w.BulkString(name)
	return w
}

func writeProgress(w *resp.Writer, g *stream.Group) {
	optional := func(name string, n int64, known bool) {
		if w.BulkString(name); known {
			w.Int(n)
		} else {
			w.Null()
		}
	}
	writeID(field(w, "last-delivered-id"), g.LastID)
	optional("entries-read", g.Read, g.Read != stream.Unknown)
	lag, known := g.Lag()
	optional("lag", lag, known)
}

func describeGroups(c *engine.Call, s opened) error {
	writeArray(c.Reply, s.Groups(), 0, func(w *resp.Writer, g *stream.Group) {
		w.Map(6)
		field(w, "name").BulkString(g.Name)
		field(w, "consumers").Count(g.ConsumerCount())
		field(w, "pending").Count(g.Pending.Len())
		writeProgress(w, g)
	})
	return nil
}

func describeConsumers(c *engine.Call, s opened) error {
	g := s.Group(c.Args[3])
	if g == nil {
		return noSuchGroup(c)
	}
	writeArray(c.Reply, g.Consumers(), 0, func(w *resp.Writer, consumer *stream.Consumer) {
		inactive := consumer.Active
		if inactive != stream.Unknown {
			inactive = max(0, c.Keys.Now-inactive)
		}
		w.Map(4)
		field(w, "name").BulkString(consumer.Name)
		field(w, "pending").Count(consumer.Pending.Len())
		field(w, "idle").Int(max(0, c.Keys.Now-consumer.Seen))
		field(w, "inactive").Int(inactive)
	})
	return nil
}

func describeStream(c *engine.Call, s opened) (err error) {
	const usualCount = 10
	w, full, count := c.Reply, len(c.Args) > 3, int64(usualCount)
	if full && !c.Is(3, "FULL") || len(c.Args) > 4 && (len(c.Args) != 6 || !c.Is(4, "COUNT")) {
		return badSubcommand(c, "XINFO")
	} else if len(c.Args) == 6 {
		if count, err = c.Int(5); err != nil {
			return err
		} else if count < 0 {
			count = usualCount
		}
	}
	if full {
		w.Map(9)
	} else {
		w.Map(10)
	}
	first, _ := s.First()
	field(w, "length").Count(s.Len())
	field(w, "radix-tree-keys").Count(s.Nodes())
	field(w, "radix-tree-nodes").Count(s.Nodes())
	writeID(field(w, "last-generated-id"), s.LastID)
	writeID(field(w, "max-deleted-entry-id"), s.MaxDeleted)
	field(w, "entries-added").Int(s.Added)
	writeID(field(w, "recorded-first-entry-id"), first.ID)
	if full {
		writeArray(field(w, "entries"), s.Range(stream.ID{}, stream.MaxID), count, writeEntry)
		writeArray(field(w, "groups"), s.Groups(), 0, func(w *resp.Writer, g *stream.Group) { writeWholeGroup(w, g, count) })
		return nil
	}
	field(w, "groups").Count(s.GroupCount())
	if last, found := s.Last(); found {
		writeEntry(field(w, "first-entry"), first)
		writeEntry(field(w, "last-entry"), last)
	} else {
		field(w, "first-entry").Null()
		field(w, "last-entry").Null()
	}
	return nil
}

func writeWholeGroup(w *resp.Writer, g *stream.Group, count int64) {
	writePending := func(list stream.PendingList, withOwner bool) {
		field(w, "pel-count").Count(list.Len())
		writeArray(field(w, "pending"), list.From(stream.ID{}), count, func(w *resp.Writer, d *stream.Delivery) {
			if withOwner {
				w.Array(4)
				writeID(w, d.ID)
				w.BulkString(d.Owner.Name)
			} else {
				w.Array(3)
				writeID(w, d.ID)
			}
			w.Int(d.Time)
			w.Int(d.Count)
		})
	}
	w.Map(7)
	field(w, "name").BulkString(g.Name)
	writeProgress(w, g)
	writePending(g.Pending, true)
	writeArray(field(w, "consumers"), g.Consumers(), 0, func(w *resp.Writer, consumer *stream.Consumer) {
		w.Map(5)
		field(w, "name").BulkString(consumer.Name)
		field(w, "seen-time").Int(consumer.Seen)
		field(w, "active-time").Int(consumer.Active)
		writePending(consumer.Pending, false)
	})
}
