package local_test

import (
	"path/filepath"
	"testing"

	"shoal/e2e/internal/proc"
)

func TestScriptsAddAndRemoveANode(t *testing.T) {
	root, err := proc.Root()
	if err != nil {
		t.Fatal(err)
	}
	c := prepare(t, 7, filepath.Join(root, "scripts", "create-cluster"))
	c.must()
	c.write()
	for _, step := range []struct {
		script  string
		masters int
	}{{"add-node", 4}, {"remove-node", 3}} {
		script := *c
		script.command = []string{filepath.Join(root, "scripts", step.script)}
		script.must()
		if shards, err := c.client().ClusterShards(t.Context()).Result(); len(shards) != step.masters {
			t.Errorf("after %s there are %d shards, want %d: %v", step.script, len(shards), step.masters, err)
		}
		c.expectWritten()
	}
}
