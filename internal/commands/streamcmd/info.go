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
				Difference: "There is no radix tree: `radix-tree-keys` and `radix-tree-nodes` both count the stream's nodes. " +
					"Redis 8's fields on idempotent producers, and `nacked-count`, appear only while a stream has either, since older clients refuse fields that they do not know.",
			}, describeStream),
			describing(engine.Spec{Name: "GROUPS", Arity: 3, Summary: "Lists the consumer groups of a stream."}, describeGroups),
			describing(engine.Spec{Name: "CONSUMERS", Arity: 4, Tips: []string{varies}, Summary: "Lists the consumers of a group."}, describeConsumers),
		},
	}}
}

func writeProgress(w *resp.Writer, g *stream.Group) {
	optional := func(name string, n int64, known bool) {
		if w.BulkString(name); known {
			w.Int(n)
		} else {
			w.Null()
		}
	}
	writeID(w.Field("last-delivered-id"), g.LastID)
	optional("entries-read", g.Read, g.Read != stream.Unknown)
	lag, known := g.Lag()
	optional("lag", lag, known)
}

func describeGroups(c *engine.Call, s opened) error {
	writeArray(c.Reply, s.Groups(), 0, func(w *resp.Writer, g *stream.Group) {
		w.Map(6)
		w.Field("name").BulkString(g.Name)
		w.Field("consumers").Count(g.ConsumerCount())
		w.Field("pending").Count(g.Pending.Len())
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
		w.Field("name").BulkString(consumer.Name)
		w.Field("pending").Count(consumer.Pending.Len())
		w.Field("idle").Int(max(0, c.Keys.Now-consumer.Seen))
		w.Field("inactive").Int(inactive)
	})
	return nil
}

func describeStream(c *engine.Call, s opened) (err error) {
	const usualCount = 10
	w, full, count := c.Reply, len(c.Args) > 3, int64(usualCount)
	if full && !c.Is(3, "FULL") || len(c.Args) > 4 && (len(c.Args) != 6 || !c.Is(4, "COUNT")) {
		return c.Misused()
	} else if len(c.Args) == 6 {
		if count, err = c.Int(5); err != nil {
			return err
		} else if count < 0 {
			count = usualCount
		}
	}
	fields := 10
	if full {
		fields--
	}
	if s.Extended() {
		fields += producerFields
	}
	w.Map(fields)
	first, _ := s.First()
	w.Field("length").Count(s.Len())
	w.Field("radix-tree-keys").Count(s.Nodes())
	w.Field("radix-tree-nodes").Count(s.Nodes())
	writeID(w.Field("last-generated-id"), s.LastID)
	writeID(w.Field("max-deleted-entry-id"), s.MaxDeleted)
	w.Field("entries-added").Int(s.Added)
	writeID(w.Field("recorded-first-entry-id"), first.ID)
	if s.Extended() {
		describeProducers(c, s)
	}
	if full {
		writeArray(w.Field("entries"), s.Range(stream.ID{}, stream.MaxID), count, writeEntry)
		writeArray(w.Field("groups"), s.Groups(), 0, func(w *resp.Writer, g *stream.Group) { writeWholeGroup(w, g, count, s.Extended()) })
		return nil
	}
	w.Field("groups").Count(s.GroupCount())
	if last, found := s.Last(); found {
		writeEntry(w.Field("first-entry"), first)
		writeEntry(w.Field("last-entry"), last)
	} else {
		w.Field("first-entry").Null()
		w.Field("last-entry").Null()
	}
	return nil
}

const producerFields = 6

func describeProducers(c *engine.Call, s opened) {
	var producers, receipts int
	var added, duplicates int64
	if p := s.Producers(); p != nil {
		producers, receipts = p.Tracked(c.Keys.Now)
		added, duplicates = p.Added, p.Duplicates
	}
	w, window := c.Reply, s.window(c)
	w.Field("idmp-duration").Int(window.Seconds)
	w.Field("idmp-maxsize").Int(window.Size)
	w.Field("pids-tracked").Count(producers)
	w.Field("iids-tracked").Count(receipts)
	w.Field("iids-added").Int(added)
	w.Field("iids-duplicates").Int(duplicates)
}

func writeWholeGroup(w *resp.Writer, g *stream.Group, count int64, extended bool) {
	writePending := func(list stream.PendingList, withOwner bool) {
		if w.Field("pel-count").Count(list.Len()); withOwner && extended {
			w.Field("nacked-count").Count(g.ReleasedCount())
		}
		writeArray(w.Field("pending"), list.From(stream.ID{}), count, func(w *resp.Writer, d *stream.Delivery) {
			if withOwner {
				w.Array(4)
				writeID(w, d.ID)
				w.BulkString(d.OwnerName())
			} else {
				w.Array(3)
				writeID(w, d.ID)
			}
			w.Int(d.Time)
			w.Int(d.Count)
		})
	}
	if extended {
		w.Map(8)
	} else {
		w.Map(7)
	}
	w.Field("name").BulkString(g.Name)
	writeProgress(w, g)
	writePending(g.Pending, true)
	writeArray(w.Field("consumers"), g.Consumers(), 0, func(w *resp.Writer, consumer *stream.Consumer) {
		w.Map(5)
		w.Field("name").BulkString(consumer.Name)
		w.Field("seen-time").Int(consumer.Seen)
		w.Field("active-time").Int(consumer.Active)
		writePending(consumer.Pending, false)
	})
}
