// Package table_test compares Shoal's commands, their options and the fields of their replies with the peers'.
package table_test

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

var update = flag.Bool("update", false, "rewrite the list of missing commands in docs/commands.md")

// The fields of COMMAND INFO.
var fields = []string{"name", "arity", "flags", "first key", "last key", "key step", "ACL categories", "tips", "key specs", "subcommands"}

// deliberate names the fields, as "command: field", that may differ, and why.
var deliberate = map[string]string{
	"CLUSTER REPLICATE: arity": "it is Redis 7.2's, which has no NO ONE",
	"CLUSTER RESET: flags":     "they are Redis 7.2's",
	"HGETEX: key specs":        "it changes when fields expire, so it updates its key, as in Redis",
	"XREADGROUP: key specs":    "it changes the group, so its key is RW",
}

// commands holds each command's COMMAND INFO, by names such as "CONFIG GET".
type commands map[string]wire.Reply

func spell(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "|", " ")) }

func (c commands) add(list wire.Reply) commands {
	for _, info := range list.Elems {
		c[spell(info.Elems[0].Text)] = info
		c.add(info.Elems[len(fields)-1])
	}
	return c
}

func TestCommandsAreDeclaredAsInValkey(t *testing.T) {
	ours := commands{}.add(proc.Run(t, proc.Options{}).Must(t, "COMMAND"))
	theirs := commands{}.add(proc.Run(t, proc.Options{Program: proc.Valkey}).Must(t, "COMMAND"))
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		if len(ours[name].Elems) != len(fields) {
			t.Fatalf("%s has %d fields", name, len(ours[name].Elems))
		}
		if _, shared := theirs[name]; !shared {
			continue
		}
		for i, field := range fields[:len(fields)-1] {
			got, want := render(ours[name].Elems[i]), render(theirs[name].Elems[i])
			if _, allowed := deliberate[name+": "+field]; got != want && !allowed {
				t.Errorf("%s: %s\n shoal: %s\nvalkey: %s", name, field, got, want)
			} else if got == want && allowed {
				t.Errorf("%s: %s no longer differs", name, field)
			}
		}
	}
}

// render spells a field without Valkey's notes on key specs, which are
// prose, and its all_dbs flag, which is about several databases. Flags have
// Redis's names.
func render(field wire.Reply) string {
	field.Elems = slices.DeleteFunc(slices.Clone(field.Elems), func(e wire.Reply) bool { return e.Text == "all_dbs" })
	for i, e := range field.Elems {
		if len(e.Elems) > 0 && e.Elems[0].Text == "notes" {
			field.Elems[i].Elems = e.Elems[2:]
		}
	}
	return strings.ReplaceAll(field.String(), "skip_commandlog", "skip_slowlog")
}
