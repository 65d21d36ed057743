package servercmd

import (
	"context"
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
			Difference: "A setting that has no effect in Shoal is accepted, with a warning in the log. In a cluster, `requirepass` holds on every node, and [other settings](configuration.md#settings-of-a-cluster) do if they are set through the proxy.",
			Run:        f.configSet,
		}, {
			Name: "REWRITE", Arity: 2, Flags: flags | engine.OffLoop, Tips: engine.OnEveryNode,
			Summary:    "Makes the settings file give the settings in force.",
			Difference: "Lines that are still right stay as they are, and what the environment gave or the cluster keeps is not written.",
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
	if c.Settings.ACLFile != "" {
		return c.OKUnless(f.Sharing.SavingPassword(func() error { return f.Settings.Rewrite(nil) }))
	}
	return c.OKUnless(f.Sharing.Saving(func() error { return f.Settings.Rewrite(f.Users.Lines(c.LatestSettings().RequirePass)) }))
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
	pairs := config.Pairs(c.Strings(2))
	var err error
	if f.Sharing == nil {
		err = f.Settings.Set(pairs...)
	} else { // A proxy's client takes the cluster for one server.
		err = f.Sharing.Configure(context.WithoutCancel(c.Context()), c.Client.Shared, pairs...)
	}
	if err != nil {
		return err
	}
	var ignored []string
	for _, pair := range pairs {
		if config.IsIgnored(pair.Name) {
			ignored = append(ignored, pair.Name)
		}
	}
	if len(ignored) > 0 {
		f.Logger.Warn("CONFIG SET named settings that have no effect in Shoal", "settings", strings.Join(ignored, " "))
	}
	return c.OK()
}
