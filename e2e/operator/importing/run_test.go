package importing_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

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

// contents returns the digest and expiry of each key that the masters hold.
func contents(t *testing.T, servers []*proc.Server) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, s := range servers {
		if !s.Running() || s.Must(t, "ROLE").Elems[0].Text != "master" {
			continue
		}
		keys := s.Must(t, "KEYS", "*").Strings()
		commands := [][]string{append([]string{"DEBUG", "DIGEST-VALUE"}, keys...)}
		for _, key := range keys {
			commands = append(commands, []string{"PEXPIRETIME", key})
		}
		replies, err := s.Connect(t).Pipeline(commands)
		rig.Check(t, err)
		for i, key := range keys {
			all[key] = replies[0].Elems[i].Text + " " + replies[1+i].Text
		}
	}
	return all
}

func wantSame(t *testing.T, target *rig.Cluster, source ...*proc.Server) {
	t.Helper()
	want, got := contents(t, source), contents(t, servers(target.Nodes))
	if len(want) == 0 || len(got) != len(want) {
		t.Errorf("the target holds %d keys, and the source %d", len(got), len(want))
	}
	for key := range want {
		if got[key] != want[key] {
			t.Fatalf("key %q is %q, and on the source %q", key, got[key], want[key])
		}
	}
}
