// Package commands compares Shoal's commands with Valkey's. A family of commands
// has a generator in a file of its own here, and scripts in testdata. The package
// differential describes both.
package commands

import (
	"path/filepath"
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
)

func TestMain(m *testing.M) { differential.Main(m) }

func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.redis")
	if err != nil || len(paths) == 0 {
		t.Fatal("found no scripts:", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".redis"), func(t *testing.T) {
			t.Parallel()
			differential.RunScript(t, path)
		})
	}
}
