package servercmd

import (
	"strings"

	"shoal/internal/config"
	"shoal/internal/engine"
)

func (f Family) configCommand() *engine.Spec {
	const flags = anyState | engine.Admin | engine.NoScript
	return &engine.Spec{
		Name: "CONFIG", Arity: -2, Group: engine.Server,
		Summary: "Reads and changes settings.",
		Subcommands: []*engine.Spec{{
			// Each pattern meets every name, so many patterns take a while.
			Name: "GET", Arity: -3, Flags: flags | engine.OffLoop,
			Summary:    "Returns the settings that match any of the patterns.",
			Difference: "A password or a secret matches only its own name, and no wildcard.",
			Run:        f.configGet,
		}, {
			// A subsystem may wait for its disk while it takes a change.
			Name: "SET", Arity: -4, Flags: flags | engine.OffLoop, Tips: engine.OnEveryNode,
			Secret:     func(args [][]byte, i int) bool { return i > 1 && config.Conceals(args[2:i+1]) },
			Summary:    "Changes settings, all of them or none.",
			Difference: "A setting that has no effect in Shoal is accepted, with a warning in the log.",
			Run:        f.configSet,
		}, {
			Name: "REWRITE", Arity: 2, Flags: flags | engine.OffLoop, Tips: engine.OnEveryNode,
			Summary:    "Makes the settings file give the settings in force.",
			Difference: "Lines that are still right stay as they are, and what the environment gave is not written.",
			Run:        f.configRewrite,
		}, {
			Name: "RESETSTAT", Arity: 2, Flags: flags, Tips: engine.OnEveryNode,
			Summary: "Sets the counts of commands, errors, connections and keys in INFO to zero, with those of hot keys and slots.",
			Run: func(c *engine.Call) error {
				f.Stats.Reset()
				f.Limit.Exceeded.Reset()
				f.Activity.Reset()
				return c.OK()
			},
		}},
	}
}

func (f Family) configRewrite(c *engine.Call) error {
	var users []string
	if c.Settings.ACLFile == "" {
		users = f.Users.Lines(c.Settings.RequirePass)
	}
	return c.OKUnless(f.Settings.Rewrite(users))
}

func (f Family) configGet(c *engine.Call) error {
	patterns := c.Strings(2)
	pairs := f.Settings.Get(patterns...)
	c.Reply.Map(len(pairs))
	for _, pair := range pairs {
		c.Reply.BulkString(pair.Name)
		c.Reply.BulkString(pair.Value)
	}
	return nil
}

func (f Family) configSet(c *engine.Call) error {
	if len(c.Args)%2 != 0 {
		return engine.ErrSyntax
	}
	var pairs []config.Pair
	var ignored []string
	for i := 2; i < len(c.Args); i += 2 {
		name := string(c.Args[i])
		pairs = append(pairs, config.Pair{Name: name, Value: string(c.Args[i+1])})
		if config.IsIgnored(name) {
			ignored = append(ignored, name)
		}
	}
	if err := f.Settings.Set(pairs...); err != nil {
		return err
	}
	if len(ignored) > 0 {
		f.Logger.Warn("CONFIG SET named settings that have no effect in Shoal", "settings", strings.Join(ignored, " "))
	}
	return c.OK()
}
