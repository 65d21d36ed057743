package local_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

// The README's lines run as they stand, but for the ports and the folder.
func TestTheQuickStartGrowsAndShrinksAHealthyCluster(t *testing.T) {
	root, err := proc.Root()
	if err != nil {
		t.Fatal(err)
	}
	readme, err := os.ReadFile(filepath.Join(root, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	c := prepare(t, 8, filepath.Join(root, "scripts", "create-cluster"))
	c.must()
	c.write()
	ports := strings.NewReplacer("30001", strconv.Itoa(c.port), "30007", strconv.Itoa(c.port+6))
	checked := false
	for _, line := range regexp.MustCompile(`(?m)^(scripts/\w+-node|bin/shoal cluster status)[^#\n]*`).FindAllString(string(readme), -1) {
		args := strings.Fields(ports.Replace(line))
		if args[0] == "bin/shoal" {
			proc.Operate(t, true, "Healthy. Shards: 4.", args[2:]...)
			checked = true
			continue
		}
		script := *c
		script.command = []string{filepath.Join(root, args[0])}
		script.must(args[1:]...)
		c.expectWritten()
	}
	if !checked {
		t.Error("the README runs no status")
	}
	proc.Operate(t, true, "Healthy. Shards: 3.", "status", c.addr(0))
}
