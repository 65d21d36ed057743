package tablecmd

import (
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

func info(c *engine.Call) error {
	specs, start := asked(c), c.Reply.Mark()
	c.Reply.Array(len(specs))
	for _, spec := range specs {
		if err := c.CheckReply(start); err != nil {
			return err
		}
		if spec == nil {
			c.Reply.Null()
		} else {
			writeInfo(c.Reply, spec)
		}
	}
	return nil
}

// writeInfo writes exactly Redis 7's ten fields: go-redis refuses any others.
func writeInfo(w *resp.Writer, s *engine.Spec) {
	keys := rangeOf(s.Keys)
	w.Array(10)
	w.BulkString(s.FullName())
	w.Count(s.Arity)
	writeStatuses(w, flagNames(s))
	w.Count(keys.first)
	w.Count(keys.last)
	w.Count(keys.step)
	categories := s.CategoryNames()
	w.Set(len(categories))
	for _, name := range categories {
		w.Status("@" + name)
	}
	w.StringSet(s.Tips)
	w.Set(len(s.Keys))
	for _, k := range s.Keys {
		writeKeySpec(w, k)
	}
	if len(s.Subcommands) == 0 {
		w.Set(0)
		return
	}
	w.Array(len(s.Subcommands))
	for _, sub := range s.Subcommands {
		writeInfo(w, sub)
	}
}

func writeStatuses(w *resp.Writer, names []string) {
	w.Set(len(names))
	for _, name := range names {
		w.Status(name)
	}
}
