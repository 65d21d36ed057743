package scriptcmd

import (
	"shoal/internal/engine"
	"shoal/internal/script/catalog"
)

func (f *Family) scriptCommand() *engine.Spec {
	const (
		reads  = engine.NoScript | engine.Stale
		amends = reads | engine.MayWrite | engine.Amends | engine.OffLoop
	)
	return &engine.Spec{Name: "SCRIPT", Arity: -2, Group: engine.Scripting, Summary: "Manages the script cache.", Subcommands: []*engine.Spec{{
		Name: "LOAD", Arity: 3, Flags: amends, Tips: toAll("all_nodes", "all_succeeded"),
		Summary:    "Caches a script until SCRIPT FLUSH, and returns its SHA-1.",
		Difference: "The cache is replicated, saved, and moved with slots.",
		Run:        f.scriptLoad,
	}, {
		Name: "EXISTS", Arity: -3, Flags: reads, Tips: toAll("all_shards", "agg_logical_and"),
		Summary: "Says which of some scripts are cached.",
		Run:     f.scriptExists,
	}, {
		Name: "SHOW", Arity: 3, Flags: reads,
		Summary: "Returns a cached script's source.",
		Run:     f.scriptShow,
	}, {
		Name: "FLUSH", Arity: -2, Flags: amends, Tips: toAll("all_nodes", "all_succeeded"),
		Summary:    "Empties the script cache.",
		Difference: "A master's flush reaches its replicas. A replica keeps its master's scripts.",
		Run:        f.scriptFlush,
	}, {
		Name: "KILL", Arity: 2, Flags: engine.NoScript | engine.AllowBusy, Tips: toAll("all_shards", "one_succeeded"),
		Summary:    "Ends a long script, and undoes its writes.",
		Difference: "Of several, it ends the oldest.",
		Run:        func(c *engine.Call) error { return f.long.kill(c, evalKind) },
	}, {
		Name: "DEBUG", Arity: -3, Flags: engine.NoScript,
		Summary:    "Turns the Lua debugger off.",
		Difference: "There is no debugger, so only NO is accepted.",
		Run:        scriptDebug,
	}}}
}

func (f *Family) scriptLoad(c *engine.Call) error {
	kind := catalog.Loaded
	if string(c.Args[1]) == catalog.EvictableLoad {
		kind = catalog.Evictable
	}
	s, err := f.keep(c, c.Args[2], kind)
	if err == nil {
		c.Reply.BulkString(s.ID.String())
	}
	return err
}

func (f *Family) scriptExists(c *engine.Call) error {
	c.Reply.Array(len(c.Args) - 2)
	for _, sha := range c.Args[2:] {
		s := f.find(sha)
		if c.Reply.Flag(s != nil); s != nil {
			c.DependOn(s.Logged)
		}
	}
	return nil
}

func (f *Family) scriptShow(c *engine.Call) error {
	s := f.find(c.Args[2])
	if s == nil {
		return errNoScript
	}
	c.DependOn(s.Logged)
	c.Reply.BulkString(s.Source)
	return nil
}

func (f *Family) scriptFlush(c *engine.Call) error {
	if !isFlushMode(c) {
		return engine.Error("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	c.Reply.OK()
	return c.Amend(func(journal catalog.Journal) error {
		if f.catalog.FlushScripts(catalog.Local); journal != nil {
			journal("SCRIPT", "FLUSH")
			f.catalog.FlushScripts(catalog.Evictable, catalog.Loaded)
		}
		return nil
	})
}

func scriptDebug(c *engine.Call) error {
	if len(c.Args) != 3 || !c.Is(2, "NO") {
		return engine.Error("ERR Shoal has no Lua debugger, so SCRIPT DEBUG takes only NO")
	}
	return c.OK()
}
