package importing_test

import (
	"slices"
	"testing"

	"shoal/e2e/internal/contents"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/tool"
)

var settings = []string{"--enable-debug-command", "yes", "--appendonly", "no", "--save", "", "--repl-diskless-sync-delay", "0"}

// ready is what an import says as it ends well.
const ready = "ready for clients"

func start(t *testing.T, args ...string) *tool.Run {
	t.Helper()
	return tool.Start(t, append([]string{"import"}, args...)...)
}

func servers(nodes []*rig.Node) (all []*proc.Server) {
	for _, n := range nodes {
		all = append(all, n.Server)
	}
	return all
}

// held describes each key that the masters hold.
func held(t *testing.T, servers []*proc.Server) map[string]string {
	t.Helper()
	return contents.Of(t, slices.DeleteFunc(slices.Clone(servers), func(s *proc.Server) bool {
		return !s.Running() || s.Must(t, "ROLE").Elems[0].Text != "master"
	})...)
}

func wantSame(t *testing.T, target *rig.Cluster, source ...*proc.Server) {
	t.Helper()
	want, got := held(t, source), held(t, servers(target.Nodes))
	if len(want) == 0 || len(got) != len(want) {
		t.Errorf("the target holds %d keys, and the source %d", len(got), len(want))
	}
	for key := range want {
		if got[key] != want[key] {
			t.Fatalf("key %q is %.500q, and on the source %.500q", key, got[key], want[key])
		}
	}
}
