package table_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// docs holds each command's COMMAND DOCS, by names such as "CONFIG GET".
type docs map[string]wire.Reply

func (d docs) add(list wire.Reply) docs {
	for pair := range slices.Chunk(list.Elems, 2) {
		d[spell(pair[0].Text)] = pair[1]
		d.add(pair[1].Field("subcommands"))
	}
	return d
}

func docsOf(t *testing.T, server *proc.Server) docs {
	t.Helper()
	all := docs{}.add(server.Must(t, "COMMAND", "DOCS"))
	if !slices.Contains(options(all["SET"]), "KEEPTTL") || len(all["CONFIG GET"].Elems) == 0 {
		t.Fatalf("%v describes only %v", server, slices.Collect(maps.Keys(all)))
	}
	return all
}

// options returns the words that a command, or an argument, takes as they are.
func options(described wire.Reply) (words []string) {
	for _, argument := range described.Field("arguments").Elems {
		if token := argument.Field("token").Text; token != "" && token != `""` {
			words = append(words, strings.ToUpper(token))
		}
		words = append(words, options(argument)...)
	}
	return words
}

// lacking spells what a peer has and Shoal has not. A command stands for all of its subcommands.
func lacking(ours, theirs docs) (names []string) {
	for name, described := range theirs {
		parent, _, _ := strings.Cut(name, " ")
		own, exists := ours[name]
		if _, hasParent := ours[parent]; !exists && (hasParent || name == parent) {
			names = append(names, "`"+name+"`")
		}
		missing := slices.DeleteFunc(options(described), func(word string) bool { return slices.Contains(options(own), word) })
		if slices.Sort(missing); exists && len(missing) > 0 {
			names = append(names, fmt.Sprintf("`%s` with `%s`", name, strings.Join(slices.Compact(missing), "` or `")))
		}
	}
	return slices.Sorted(slices.Values(names))
}

const (
	referencePath = "../../../docs/commands.md"
	missingHeader = "| Found in | Commands and options |\n|---|---|\n"
)

func TestTheManualNamesAllThatIsMissing(t *testing.T) {
	ours := docsOf(t, proc.Run(t, proc.Options{}))
	valkey := lacking(ours, docsOf(t, proc.Run(t, proc.Options{Program: proc.Valkey})))
	redis := lacking(ours, docsOf(t, proc.Run(t, proc.Options{Program: proc.Redis})))
	want := ""
	for _, row := range []struct {
		title       string
		list, other []string
		shared      bool
	}{{"Both", valkey, redis, true}, {"Valkey 9.1", valkey, redis, false}, {"Redis 8.8", redis, valkey, false}} {
		names := slices.DeleteFunc(slices.Clone(row.list), func(name string) bool { return slices.Contains(row.other, name) != row.shared })
		want += fmt.Sprintf("| %s | %s |\n", row.title, strings.Join(names, ", "))
	}

	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, found := strings.Cut(string(page), missingHeader)
	got, after, _ := strings.Cut(rest, "\n\n")
	if diff := cmp.Diff(got+"\n", want); !found || diff != "" && !*update {
		t.Fatalf("the list in docs/commands.md is out of date; run go test ./e2e/compat/table -update\n%s", diff)
	}
	if *update {
		if err := os.WriteFile(referencePath, []byte(before+missingHeader+want+"\n"+after), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSettingsMayNameEachOfThePeersCommands(t *testing.T) {
	var rules, renames []string
	for _, program := range []proc.Program{proc.Valkey, proc.Redis} {
		peer := proc.Run(t, proc.Options{Program: program})
		for name := range docsOf(t, peer) {
			rules = append(rules, "-"+strings.ReplaceAll(name, " ", "|"))
			if !strings.Contains(name, " ") && !slices.Contains(renames, name) && !slices.Contains([]string{"PING", "INFO", "ACL"}, name) {
				renames = append(renames, "--rename-command", name, "")
			}
		}
		for _, category := range peer.Must(t, "ACL", "CAT").Strings() {
			rules = append(rules, "-@"+category)
		}
	}
	shoal := proc.Run(t, proc.Options{Args: renames})
	conn := shoal.Connect(t)
	for _, rule := range append(rules, "+json.get", "-@search", "+debug|jmap") {
		if _, err := conn.Call("ACL", "SETUSER", "app", rule); err != nil {
			t.Errorf("%v; see internal/engine/acl/absent.go", err)
		}
	}
	for _, mistyped := range []string{"-flushal", "-@dangerouz", "-debug|relaod", "-module|lod"} {
		if _, err := conn.Call("ACL", "SETUSER", "app", mistyped); err == nil {
			t.Errorf("%s was taken", mistyped)
		}
	}
}
