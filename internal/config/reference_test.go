package config

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/configuration.md")

const (
	referencePath = "../../docs/configuration.md"
	// referenceMark ends the written part of the page.
	referenceMark = "<!-- The rest is generated: go test ./internal/config -update -->\n"
)

func TestReferencePageIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	written, _, _ := strings.Cut(string(page), referenceMark)
	want := written + referenceMark + reference()
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(page), want); diff != "" {
		t.Errorf("the page is out of date; run go test ./internal/config -update\n%s", diff)
	}
}

func TestEverySettingStatesItsEffect(t *testing.T) {
	for _, s := range table() {
		if s.effect == 0 {
			t.Errorf("%s is neither working, ignored nor refused", s.name)
		}
	}
}

func reference() string {
	var page strings.Builder
	for _, t := range topics() {
		var rows []string
		for _, s := range t.settings {
			if s.effect == works {
				rows = append(rows, referenceRow(s))
			}
		}
		if len(rows) > 0 {
			fmt.Fprintf(&page, "\n## %s\n\n| Setting | Default | Values | `CONFIG SET` | Meaning |\n|---|---|---|---|---|\n%s", t.title, strings.Join(rows, ""))
		}
	}
	fmt.Fprintf(&page, "\n## Refused\n\nAny value but Redis's default stops the start, since the server would be more open than its file says.\n\n%s\n", namesWith(refused))
	fmt.Fprintf(&page, "\n## Ignored\n\nThese are accepted and read back, and have no effect. The log names those that were given.\n\n%s\n", namesWith(ignored))
	return page.String()
}

func referenceRow(s setting) string {
	initial, settable := "empty", "no"
	if s.initial != "" {
		initial = "`" + s.initial + "`"
	}
	if s.shareable() || s.name == RequirePass {
		settable = "yes, cluster"
	} else if s.change == anyTime {
		settable = "yes"
	}
	return fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", strings.Join(s.names(), "`, `"), initial, s.value.syntax, settable, s.doc)
}

func namesWith(e effect) string {
	var names []string
	for _, s := range table() {
		if s.effect == e {
			names = append(names, s.names()...)
		}
	}
	slices.Sort(names)
	return "`" + strings.Join(names, "`,\n`") + "`"
}
