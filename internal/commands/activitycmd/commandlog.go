package activitycmd

import (
	"shoal/internal/engine"
	"shoal/internal/observe/activity"
)

const sampledSlowly = "Under load, small requests of the fast commands are [timed by sample](troubleshooting.md#what-is-sampled)."

// logCommands returns COMMANDLOG, and SLOWLOG, which is that for the slow commands alone.
func (f Family) logCommands() []*engine.Spec {
	a := f.Activity
	slow := func(*engine.Call) (*activity.CommandLog, error) { return &a.Slow, nil }
	named := func(c *engine.Call) (*activity.CommandLog, error) {
		switch last := len(c.Args) - 1; {
		case c.Is(last, "SLOW"):
			return &a.Slow, nil
		case c.Is(last, "LARGE-REQUEST"):
			return &a.LargeRequests, nil
		case c.Is(last, "LARGE-REPLY"):
			return &a.LargeReplies, nil
		}
		return nil, engine.Error("ERR type should be one of the following: slow, large-request, large-reply")
	}
	return []*engine.Spec{{
		Name: "SLOWLOG", Arity: -2, Group: engine.Server, Summary: "Inspects the log of slow commands.",
		Subcommands: logSubcommands(slow, 2, -2, "Returns the latest slow commands: 10, or so many, or all for -1."),
	}, {
		Name: "COMMANDLOG", Arity: -2, Group: engine.Server, Summary: "Inspects the logs of slow commands, large requests and large replies.",
		Subcommands: logSubcommands(named, 3, 4, "Returns so many of a log's latest entries, or all for -1."),
	}}
}

func logSubcommands(find func(*engine.Call) (*activity.CommandLog, error), arity, getArity int, getSummary string) []*engine.Spec {
	on := func(run func(*engine.Call, *activity.CommandLog) error) func(*engine.Call) error {
		return func(c *engine.Call) error {
			log, err := find(c)
			if err != nil {
				return err
			}
			return run(c, log)
		}
	}
	return []*engine.Spec{{
		Name: "GET", Arity: getArity, Flags: admin, Tips: []string{everyNode, varies},
		Summary: getSummary, Difference: sampledSlowly,
		Run: on(func(c *engine.Call, log *activity.CommandLog) error {
			if len(c.Args) > arity+1 {
				return c.Misused()
			}
			return latestEntries(c, log)
		}),
	}, {
		Name: "LEN", Arity: arity, Flags: admin, Tips: []string{everyNode, "response_policy:agg_sum", varies},
		Summary: "Counts the entries.",
		Run: on(func(c *engine.Call, log *activity.CommandLog) error {
			c.Reply.Count(log.Len())
			return nil
		}),
	}, {
		Name: "RESET", Arity: arity, Flags: admin, Tips: engine.OnEveryNode,
		Summary: "Drops the entries.",
		Run: on(func(c *engine.Call, log *activity.CommandLog) error {
			log.Reset()
			return c.OK()
		}),
	}}
}

func latestEntries(c *engine.Call, log *activity.CommandLog) (err error) {
	count := int64(10)
	if len(c.Args) > 2 {
		if count, err = c.Int(2); err != nil || count < -1 {
			return engine.Error("ERR count should be greater than or equal to -1")
		}
	}
	entries := log.Latest(int(count))
	c.Reply.Array(len(entries))
	for _, entry := range entries {
		c.Reply.Array(6)
		c.Reply.Int(entry.ID)
		c.Reply.Int(entry.At.Unix())
		c.Reply.Int(entry.Amount)
		c.Reply.Strings(entry.Args)
		c.Reply.BulkString(entry.Client)
		c.Reply.BulkString(entry.ClientName)
	}
	return nil
}
