package tablecmd

import (
	"cmp"
	"slices"
	"strings"

	"shoal/internal/engine"
)

// WithHelp returns the specs, and a HELP for each command that has subcommands
// and none of that name.
func WithHelp(specs []*engine.Spec) []*engine.Spec {
	all := slices.Clone(specs)
	for _, parent := range engine.NewTable(specs).All() {
		if len(parent.Subcommands) == 0 || parent.Subcommand([]byte("HELP")) != nil {
			continue
		}
		// HELP is in a declared category when all of its siblings are.
		shared := ^engine.DangerousCategory
		for _, sub := range parent.Subcommands {
			shared &= sub.Categories
		}
		all = append(all, &engine.Spec{Name: parent.Name, Subcommands: []*engine.Spec{{
			Name: "HELP", Arity: 2, Flags: anyState, Categories: shared,
			Summary: "Lists the subcommands.",
			Run:     Help,
		}}})
	}
	return all
}

// Help is the handler of a HELP.
func Help(c *engine.Call) error {
	parent := c.Spec.Parent()
	c.Reply.Array(1 + 2*len(parent.Subcommands))
	c.Reply.Status(parent.Name + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
	for _, sub := range slices.SortedFunc(slices.Values(parent.Subcommands), func(a, b *engine.Spec) int { return cmp.Compare(a.Name, b.Name) }) {
		syntax, _ := syntaxOf(sub)
		c.Reply.Status(strings.TrimSpace(sub.Name + " " + syntax))
		c.Reply.Status("    " + sub.Summary)
	}
	return nil
}
