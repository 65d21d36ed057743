package node

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shoal/internal/base/ensure"
	"shoal/internal/config"
	"shoal/internal/engine"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/commands.md")

const (
	referencePath = "../docs/commands.md"
	// referenceMark ends the written part of the page.
	referenceMark = "<!-- The rest is generated: go test ./node -run Reference -update -->\n"
)

func TestCommandReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	written, _, _ := strings.Cut(string(page), referenceMark)
	want := written + referenceMark + commandReference(t, installedCommands(t))
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(page), want); diff != "" {
		t.Errorf("the page is out of date; run go test ./node -run Reference -update\n%s", diff)
	}
}

func installedCommands(t *testing.T) *engine.Table {
	t.Helper()
	port := strconv.Itoa(int(ensure.VacantAddress(t).Port()))
	settings, err := config.Load([]string{"--port", port, "--dir", t.TempDir(), "--loglevel", "nothing"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	a := newAssembly(settings)
	if err := a.run(func() {}); err != nil {
		t.Fatal(err)
	}
	return a.engine.Table()
}

func commandReference(t *testing.T, table *engine.Table) string {
	t.Helper()
	cell := strings.NewReplacer("|", `\|`)
	rows := map[engine.Group][]string{}
	for _, parent := range table.All() {
		for _, s := range append([]*engine.Spec{parent}, parent.Subcommands...) {
			if s.Run == nil && s.Batch == nil || s.Name == "HELP" {
				continue
			}
			if s.Summary == "" || s.Group == "" {
				t.Errorf("%s needs a summary and a group", s.FullName())
			}
			name := strings.ToUpper(strings.ReplaceAll(s.FullName(), "|", " "))
			rows[s.Group] = append(rows[s.Group], fmt.Sprintf("| `%s` | %s | %s |\n", name, cell.Replace(s.Summary), cell.Replace(s.Difference)))
		}
	}
	var page strings.Builder
	for _, group := range slices.Sorted(maps.Keys(rows)) {
		slices.Sort(rows[group])
		title := strings.ToUpper(string(group[:1])) + strings.ReplaceAll(string(group[1:]), "-", " ")
		fmt.Fprintf(&page, "\n## %s\n\n| Command | What it does | Difference from Redis |\n|---|---|---|\n%s", title, strings.Join(rows[group], ""))
	}
	return page.String()
}
