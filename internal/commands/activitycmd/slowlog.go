package activitycmd

import "shoal/internal/engine"

func (f Family) slowlogCommand() *engine.Spec {
	return &engine.Spec{
		Name: "SLOWLOG", Arity: -2, Group: engine.Server, Summary: "Inspects the log of slow commands.",
		Subcommands: []*engine.Spec{{
			Name: "GET", Arity: -2, Flags: admin, Tips: []string{everyNode, varies},
			Summary:    "Returns the latest slow commands: 10, or so many, or all for -1.",
			Difference: "Under load, small requests of the fast commands are [timed by sample](troubleshooting.md#what-is-sampled).",
			Run:        f.slowlogGet,
		}, {
			Name: "LEN", Arity: 2, Flags: admin, Tips: []string{everyNode, "response_policy:agg_sum", varies},
			Summary: "Counts the entries.",
			Run: func(c *engine.Call) error {
				c.Reply.Count(f.Activity.Slow.Len())
				return nil
			},
		}, {
			Name: "RESET", Arity: 2, Flags: admin, Tips: engine.OnEveryNode,
			Summary: "Drops the entries.",
			Run: func(c *engine.Call) error {
				f.Activity.Slow.Reset()
				return c.OK()
			},
		}},
	}
}

func (f Family) slowlogGet(c *engine.Call) (err error) {
	count := int64(10)
	if len(c.Args) > 3 {
		return c.Misused()
	}
	if len(c.Args) == 3 {
		if count, err = c.Int(2); err != nil || count < -1 {
			return engine.Error("ERR count should be greater than or equal to -1")
		}
	}
	entries := f.Activity.Slow.Latest(int(count))
	c.Reply.Array(len(entries))
	for _, entry := range entries {
		c.Reply.Array(6)
		c.Reply.Int(entry.ID)
		c.Reply.Int(entry.At.Unix())
		c.Reply.Int(entry.Took.Microseconds())
		c.Reply.Strings(entry.Args)
		c.Reply.BulkString(entry.Client)
		c.Reply.BulkString(entry.ClientName)
	}
	return nil
}
