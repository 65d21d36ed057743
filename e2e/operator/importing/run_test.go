package importing_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/contents"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

var settings = []string{"--enable-debug-command", "yes", "--appendonly", "no", "--save", "", "--repl-diskless-sync-delay", "0"}

// run is one "shoal cluster import".
type run struct {
	*proc.Child
	log string
}

func start(t *testing.T, args ...string) *run {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	rig.Check(t, err)
	defer func() { rig.Check(t, log.Close()) }()
	cmd := proc.Operator(t, append([]string{"import"}, args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	child, err := proc.Spawn(cmd)
	rig.Check(t, err)
	t.Cleanup(child.Kill)
	return &run{child, log.Name()}
}

func (r *run) output() string {
	text, _ := os.ReadFile(r.log)
	return string(text)
}

func (r *run) says(t *testing.T, text string) *run {
	t.Helper()
	proc.Eventually(t, "the import to say "+text, func() error {
		running, out := r.Running(), r.output()
		if strings.Contains(out, text) {
			return nil
		}
		if !running {
			t.Fatalf("the import ended without saying %q:\n%s", text, out)
		}
		return fmt.Errorf("it said:\n%s", out)
	})
	return r
}

func (r *run) ends(t *testing.T, well bool, text string) {
	t.Helper()
	if err := r.says(t, text).Wait(); (err == nil) != well {
		t.Fatalf("the import ended with %v:\n%s", err, r.output())
	}
}

func (r *run) stop(t *testing.T) {
	t.Helper()
	rig.Check(t, r.Signal(os.Interrupt))
	r.ends(t, true, "ready for clients")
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
