// Package table_test compares Shoal's command table with Valkey's.
package table_test

import (
	"flag"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

var update = flag.Bool("update", false, "take the commands that now exist off the list of missing ones in docs/commands.md")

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

func start(t *testing.T) (ours, theirs commands, valkey *proc.Server) {
	t.Helper()
	valkey = proc.Run(t, proc.Options{Program: proc.Valkey})
	shoal := proc.Run(t, proc.Options{})
	return commands{}.add(shoal.Must(t, "COMMAND")), commands{}.add(valkey.Must(t, "COMMAND")), valkey
}

func TestCommandsAreDeclaredAsInValkey(t *testing.T) {
	ours, theirs, _ := start(t)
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

// upTo72 lists the commands of Redis 7.2, from COMMAND DOCS.
func upTo72(docs wire.Reply) (names []string) {
	for pair := range slices.Chunk(docs.Elems, 2) {
		if since := pair[1].Field("since").Text; len(since) > 1 && since[1] == '.' && since[0] <= '7' {
			names = append(append(names, spell(pair[0].Text)), upTo72(pair[1].Field("subcommands"))...)
		}
	}
	return names
}

const (
	referencePath  = "../../../docs/commands.md"
	missingHeading = "## Missing commands\n"
)

var quotedName = regexp.MustCompile("`([A-Z][A-Z_ -]*)`(, )?")

// The page's list of missing commands must be exactly those of Redis 7.2 that
// Shoal lacks. A command stands there for all of its subcommands.
func TestEachMissingCommandIsNamedInTheManual(t *testing.T) {
	ours, _, valkey := start(t)
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), missingHeading)
	section, _, _ = strings.Cut(section, "<!--")

	listed := map[string]bool{}
	kept := quotedName.ReplaceAllStringFunc(section, func(quoted string) string {
		name := quotedName.FindStringSubmatch(quoted)[1]
		if _, exists := ours[name]; !exists {
			listed[name] = true
			return quoted
		}
		if !*update {
			t.Errorf("%s is listed as missing and exists; run go test ./e2e/compat/table -update", name)
		}
		return ""
	})
	if *update {
		kept = regexp.MustCompile(`(?m)^\|[^|]*\|  \|\n`).ReplaceAllString(strings.ReplaceAll(kept, ",  |", " |"), "")
		if err := os.WriteFile(referencePath, []byte(strings.Replace(string(page), section, kept, 1)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	checklist := upTo72(valkey.Must(t, "COMMAND", "DOCS"))
	if !slices.Contains(checklist, "CONFIG GET") {
		t.Fatalf("Valkey's COMMAND DOCS gave only %v", checklist)
	}
	for _, name := range checklist {
		parent, _, _ := strings.Cut(name, " ")
		if _, exists := ours[name]; !exists && !listed[name] && !listed[parent] {
			t.Errorf("`%s` is missing, and docs/commands.md does not say so", name)
		}
	}
}
