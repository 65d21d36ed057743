// Package sharing_test checks that a cluster's users and settings are one thing, on real nodes.
package sharing_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
	"shoal/internal/base/words"
	"shoal/internal/observe/status"
)

// login is a user and its password.
type login struct{ user, password string }

// admin is in the settings of every guarded node, and is never changed.
var admin = login{"admin", "root"}

func (l login) check(s *proc.Server) error {
	_, err := s.Call("AUTH", l.user, l.password)
	return err
}

// works and fails do not wait: a change holds by the time of its reply.
func (l login) works(t *testing.T, nodes ...*rig.Node) {
	t.Helper()
	for _, n := range nodes {
		if err := l.check(n.Server); err != nil {
			t.Fatalf("%v on %s: %v", l, n, err)
		}
	}
}

func (l login) fails(t *testing.T, nodes ...*rig.Node) {
	t.Helper()
	for _, n := range nodes {
		if err := l.check(n.Server); err == nil || !strings.Contains(err.Error(), "WRONGPASS") {
			t.Fatalf("%v on %s: got %v, want WRONGPASS", l, n, err)
		}
	}
}

func (l login) await(t *testing.T, nodes ...*rig.Node) {
	t.Helper()
	for _, n := range nodes {
		proc.Eventually(t, fmt.Sprint(l, " works on ", n), func() error { return l.check(n.Server) })
	}
}

// guarded forms a cluster whose nodes have admin, and read more from a file of their own.
// The test's connections log in as admin.
func guarded(t *testing.T, options rig.Options, file string) *rig.Cluster {
	t.Helper()
	options.Prepare = func(s *proc.Server) error {
		t.Cleanup(wire.Guard(s.Addr(), wire.Access{User: admin.user, Password: admin.password}))
		s.ConfigFile = filepath.Join(s.Dir, "shoal.conf")
		configure(t, s, file)
		return nil
	}
	return rig.Run(t, options)
}

func configure(t *testing.T, s *proc.Server, file string) {
	t.Helper()
	rig.Check(t, os.WriteFile(s.ConfigFile, []byte("user admin on >root ~* &* +@all\n"+file), 0o600))
}

// expect sends a line, and checks how the reply starts.
func expect(t *testing.T, s *proc.Server, line, want string) {
	t.Helper()
	args, err := words.Split(line)
	rig.Check(t, err)
	conn := s.Connect(t)
	conn.Timeout = proc.Patience
	if got, err := conn.Do(args...); err != nil || !strings.HasPrefix(got.String(), want) {
		t.Fatalf("%s on %s: got %s and %v, want %s", line, s, got, err, want)
	}
}

func hasSetting(n *rig.Node, name, want string) error {
	reply, err := n.Call("CONFIG", "GET", name)
	if err == nil && reply.Field(name).Text != want {
		return fmt.Errorf("%s has %s, want %s", n, reply, want)
	}
	return err
}

func wantSetting(t *testing.T, name, want string, nodes ...*rig.Node) {
	t.Helper()
	for _, n := range nodes {
		rig.Check(t, hasSetting(n, name, want))
	}
}

// tool runs "shoal cluster" as admin.
func tool(t *testing.T, args ...string) (string, error) {
	t.Helper()
	cmd := proc.Operator(t, append(args, "--user", admin.user)...)
	cmd.Env = append(os.Environ(), "SHOALCLI_AUTH="+admin.password)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	return string(out), err
}

func mustTool(t *testing.T, want string, args ...string) {
	t.Helper()
	if out, err := tool(t, args...); err != nil || !strings.Contains(out, want) {
		t.Fatalf("%v: got %q and %v, want %q", args, out, err, want)
	}
}

// driftKinds are the kinds of risk that are about users and settings.
var driftKinds = []string{"users-differ", "users-not-taken", "users-forced", "setting-differs", "setting-refused", "shared-lag"}

// awaitDrift waits until status has exactly these findings on users and settings, each as "grade kind".
func awaitDrift(t *testing.T, seed *rig.Node, want ...string) (drift []status.Risk) {
	t.Helper()
	proc.Eventually(t, fmt.Sprint("status finds ", want), func() error {
		out, _ := tool(t, "status", "--json", seed.Addr()) // It fails for any warning.
		var report struct{ Risks []status.Risk }
		if err := json.Unmarshal([]byte(out), &report); err != nil {
			return err
		}
		drift = slices.DeleteFunc(report.Risks, func(r status.Risk) bool { return !slices.Contains(driftKinds, r.Kind) })
		if !slices.EqualFunc(drift, want, func(r status.Risk, want string) bool { return string(r.Grade)+" "+r.Kind == want }) {
			return fmt.Errorf("it finds %+v", drift)
		}
		return nil
	})
	return drift
}

// followAdvice runs the last command that a finding names.
func followAdvice(t *testing.T, risk status.Risk) {
	t.Helper()
	commands := strings.Split(risk.Advice, "`shoal cluster --user "+admin.user+" ")
	line, _, _ := strings.Cut(commands[len(commands)-1], "`")
	args, err := words.Split(line)
	rig.Check(t, err)
	mustTool(t, "", args...)
}

func restart(t *testing.T, c *rig.Cluster, n *rig.Node) {
	t.Helper()
	rig.Check(t, n.Terminate())
	rig.Check(t, n.Restart())
	c.MustSettle(t)
}

func join(t *testing.T, c *rig.Cluster) *rig.Node {
	t.Helper()
	n := c.MustAdd(t, 1)[0]
	rig.Check(t, n.Meet(c.Nodes[0]))
	c.MustSettle(t)
	return n
}

// steps runs a test's steps in order, on one cluster, until one fails.
func steps(t *testing.T) func(name string, step func(t *testing.T)) {
	return func(name string, step func(t *testing.T)) {
		t.Helper()
		if !t.Run(name, step) {
			t.FailNow()
		}
	}
}
