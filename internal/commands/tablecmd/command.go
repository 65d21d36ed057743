// Package tablecmd holds the commands that describe the command table: COMMAND,
// and the HELP of each command that has subcommands. It imports the command
// package and what lies below it.
package tablecmd

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"shoal/internal/base/glob"
	"shoal/internal/engine"
)

const anyState = engine.Loading | engine.Stale

// Commands returns COMMAND.
func Commands() []*engine.Spec {
	anyOrder := []string{"nondeterministic_output_order"}
	subcommands := []*engine.Spec{{
		Name: "COUNT", Arity: 2,
		Summary: "Returns the number of commands.",
		Run: func(c *engine.Call) error {
			c.Reply.Count(len(c.Commands().All()))
			return nil
		},
	}, {
		Name: "INFO", Arity: -2, Tips: anyOrder,
		Summary: "Returns the arity, flags and key positions of the named commands, or of all.",
		Run:     info,
	}, {
		Name: "DOCS", Arity: -2, Tips: anyOrder,
		Summary:    "Returns the summary, group and arguments of the named commands, or of all.",
		Difference: "Gives no history, complexity or first version.",
		Run:        docs,
	}, {
		Name: "LIST", Arity: -2, Tips: anyOrder,
		Summary: "Returns the names of the commands, all or FILTERBY an ACLCAT or a PATTERN.",
		Run:     list,
	}, {
		Name: "GETKEYS", Arity: -3, Secret: engine.SecretFrom(3),
		Summary: "Returns the keys of a request.",
		Run:     func(c *engine.Call) error { return getKeys(c, false) },
	}, {
		Name: "GETKEYSANDFLAGS", Arity: -3, Secret: engine.SecretFrom(3),
		Summary: "Returns the keys of a request, and what it does to each.",
		Run:     func(c *engine.Call) error { return getKeys(c, true) },
	}}
	for _, sub := range subcommands {
		sub.Flags, sub.Categories = anyState, engine.ConnectionCategory
	}
	return []*engine.Spec{{
		Name: "COMMAND", Arity: -1, Flags: anyState, Group: engine.Server, Categories: engine.ConnectionCategory, Tips: anyOrder,
		Summary: "Describes every command.",
		Run:     info, Subcommands: subcommands,
	}}
}

// named finds a command by its full name, such as "config|get", or returns nil.
func named(table *engine.Table, fullName []byte) *engine.Spec {
	name, sub, hasSub := bytes.Cut(fullName, []byte("|"))
	spec := table.Command(name)
	if spec != nil && hasSub {
		return spec.Subcommand(sub)
	}
	return spec
}

// asked returns the commands that the arguments name, or else all.
func asked(c *engine.Call) []*engine.Spec {
	if len(c.Args) <= 2 {
		return c.Commands().All()
	}
	specs := make([]*engine.Spec, len(c.Args)-2)
	for i, name := range c.Args[2:] {
		specs[i] = named(c.Commands(), name)
	}
	return specs
}

func list(c *engine.Call) error {
	passes, err := parseFilter(c)
	if err != nil {
		return err
	}
	start, count := c.Reply.Mark(), 0
	for _, parent := range c.Commands().All() {
		for _, spec := range append([]*engine.Spec{parent}, parent.Subcommands...) {
			if passes(spec) {
				c.Reply.BulkString(spec.FullName())
				count++
			}
		}
	}
	c.Reply.ArrayAt(start, count)
	return nil
}

func parseFilter(c *engine.Call) (func(*engine.Spec) bool, error) {
	if len(c.Args) == 2 {
		return func(*engine.Spec) bool { return true }, nil
	}
	if len(c.Args) != 5 || !c.Is(2, "FILTERBY") {
		return nil, engine.ErrSyntax
	}
	switch value := strings.ToLower(string(c.Args[4])); {
	case c.Is(3, "MODULE"):
		return func(*engine.Spec) bool { return false }, nil
	case c.Is(3, "ACLCAT"):
		return func(s *engine.Spec) bool { return slices.Contains(s.CategoryNames(), value) }, nil
	case c.Is(3, "PATTERN"):
		return func(s *engine.Spec) bool { return glob.Match(value, s.FullName()) }, nil
	}
	return nil, engine.ErrSyntax
}

func getKeys(c *engine.Call, withFlags bool) error {
	request := c.Args[2:]
	spec, err := c.Commands().Find(request)
	switch {
	case spec == nil:
		return errors.New("Invalid command specified")
	case len(spec.Keys) == 0 && spec.FindKeys == nil, len(spec.Keys) > 0 && spec.Keys[0].Access == engine.NotKey:
		return errors.New("The command has no key arguments")
	case err != nil:
		return errors.New("Invalid number of arguments specified for command")
	}
	keys := spec.AppendKeys(nil, request)
	if len(keys) == 0 {
		return errors.New("Invalid arguments specified for command")
	}
	c.Reply.Array(len(keys))
	if !withFlags {
		for _, key := range keys {
			c.Reply.Bulk(key)
		}
		return nil
	}
	for i, access := range spec.AppendAccess(nil, request) {
		c.Reply.Array(2)
		c.Reply.Bulk(keys[i])
		writeStatuses(c.Reply, accessNames(access&^(engine.Incomplete|engine.VariableFlags)))
	}
	return nil
}
