package layout

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestOnlyReplicationSetsTheRole(t *testing.T) {
	var setters []string
	for file := range importsByFile(t) {
		source, err := os.ReadFile(path.Join("../../..", file))
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(file, "_test.go") && strings.Contains(string(source), ".SetRole(") {
			setters = append(setters, file)
		}
	}
	if want := []string{"internal/replication/role.go"}; !slices.Equal(setters, want) {
		t.Errorf("the role is set in %v, want only %v", setters, want)
	}
}
