// Package debugcmd has DEBUG, whose subcommands serve tests and the comparison
// of servers. It may import engine and the packages below it.
package debugcmd

import (
	"math"
	"strconv"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/persistence"
	"shoal/internal/persistence/rdb"
)

const errNotAllowed engine.Error = `ERR DEBUG command not allowed. If the enable-debug-command option is set to "local", ` +
	"you can run it from a local connection, otherwise you need to set this option in the configuration file, and then restart the server."

// Commands returns the family.
func Commands(files *persistence.Files, setSweeping func(on bool)) []*engine.Spec {
	const admin = engine.Admin | engine.NoScript | engine.Stale
	debug := &engine.Spec{
		Name: "DEBUG", Arity: -2, Flags: admin | engine.Loading, Group: engine.Server,
		Summary:    "Serves tests. It needs enable-debug-command.",
		Difference: "Has only the subcommands that DEBUG HELP lists.",
	}
	debug.Subcommands = []*engine.Spec{{
		Name: "DIGEST", Arity: 2, Flags: engine.WholeKeyspace | engine.Loading,
		Summary: "Returns a digest of all the data, the same as Redis and Valkey give.",
		Run: func(c *engine.Call) error {
			c.Reply.Status(rdb.DigestAll(c.Keys).String())
			return nil
		},
	}, {
		Name: "DIGEST-VALUE", Arity: -2, Flags: engine.WholeKeyspace | engine.Loading,
		Summary: "Returns a digest of the value of each key.",
		Run:     digestValues,
	}, {
		Name: "OBJECT", Arity: -3, Flags: engine.WholeKeyspace | engine.Loading,
		Summary:    "Describes how a key is stored. FAST leaves out the size of its DUMP.",
		Difference: "The address is always 0, and there are no `ql_` fields.",
		Run:        describeObject,
	}, {
		Name: "RELOAD", Arity: -2, Flags: engine.WholeKeyspace,
		Summary: "Saves a snapshot and loads it again. NOSAVE and NOFLUSH leave out a step.",
		Run:     func(c *engine.Call) error { return reload(c, files) },
	}, {
		Name: "LOADAOF", Arity: 2, Flags: engine.OffLoop | engine.NoMulti,
		Summary:    "Empties the keyspace and loads the append-only file.",
		Difference: "Runs only on a master, and other clients get LOADING meanwhile.",
		Run:        func(c *engine.Call) error { return c.OKUnless(files.ReloadFile()) },
	}, {
		Name: "SET-ACTIVE-EXPIRE", Arity: 3, Flags: engine.Loading,
		Summary: "With 0, leaves expired keys until a command meets them. 1 undoes that.",
		Run: func(c *engine.Call) error {
			n, err := c.Int(2)
			if err == nil {
				setSweeping(n != 0)
			}
			return c.OKUnless(err)
		},
	}, {
		Name: "SLEEP", Arity: 3, Flags: engine.WholeKeyspace | engine.Loading,
		Summary:    "Holds every key for so many seconds.",
		Difference: "Commands that use no key, such as PING, still answer. A change of role ends it.",
		Run:        sleep,
	}}
	for _, sub := range debug.Subcommands {
		sub.Flags |= admin
		sub.Run = guarded(sub.Run)
	}
	return []*engine.Spec{debug}
}

func guarded(run func(*engine.Call) error) func(*engine.Call) error {
	return func(c *engine.Call) error {
		access := c.Settings.EnableDebugCommand
		if access == config.AccessAll || access == config.AccessLocal && c.Client.Remote.Addr().IsLoopback() {
			return run(c)
		}
		return errNotAllowed
	}
}

func digestValues(c *engine.Call) error {
	c.Reply.Array(len(c.Args) - 2)
	for _, key := range c.Args[2:] {
		c.Keys.TrimFetch()
		c.Reply.Status(rdb.DigestKey(c.Keys, key).String())
	}
	return nil
}

func reload(c *engine.Call, files *persistence.Files) error {
	var r persistence.Reload
	for i := 2; i < len(c.Args); i++ {
		switch {
		case c.Is(i, "NOSAVE"):
			r.NoSave = true
		case c.Is(i, "NOFLUSH"):
			r.NoFlush = true
		case c.Is(i, "MERGE"): // A loaded key always replaces one that is there.
		default:
			return engine.Error("ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options.")
		}
	}
	return c.OKUnless(files.ReloadSnapshot(c.Keys, r))
}

func sleep(c *engine.Call) error {
	seconds, err := strconv.ParseFloat(string(c.Args[2]), 64)
	if err != nil || math.IsNaN(seconds) {
		return engine.ErrNotFloat
	}
	end := time.Now().Add(time.Duration(max(0, min(seconds, math.MaxInt32)) * float64(time.Second)))
	for time.Now().Before(end) && !c.Outdated() && pulse.Sleep(c.Context(), min(time.Until(end), 10*time.Millisecond)) == nil {
		if c.Overstays() {
			return engine.ErrOverstayed
		}
	}
	return c.OK()
}
