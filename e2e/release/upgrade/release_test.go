// Package upgrade_test runs this release beside the last one: in one cluster, and
// on each other's directories and backups.
package upgrade_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/base/version"
	"shoal/internal/topology"
)

const (
	lastName   = "0.1.0"
	lastCommit = "9165aae62b1f4758038bd3eee51ccb64c4b094f3"
)

// release is one build of Shoal.
type release struct {
	name, path string
	level      topology.Level
}

// releases returns the last release and this one.
func releases(t *testing.T) (last, this release) {
	t.Helper()
	path, err := buildLast()
	if errors.Is(err, errNoHistory) {
		proc.Missing(t, err.Error())
	}
	rig.Check(t, err)
	return release{lastName, path, topology.LevelSentinel}, release{version.Shoal, proc.ShoalPath(t), topology.Spoken}
}

var errNoHistory = errors.New("cannot read release " + lastName + " from git; a shallow clone needs git fetch --unshallow")

// buildLast keeps the program in bin/, under the name of its commit.
var buildLast = sync.OnceValues(func() (string, error) {
	root, err := proc.Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", "e2e", "shoal-"+lastCommit)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	source, err := os.MkdirTemp("", "shoal-"+lastName+"-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)
	archive, unfinished := filepath.Join(source, "source.tar"), fmt.Sprintf("%s.%d", path, os.Getpid())
	if err := runIn(root, "git", "archive", "--output", archive, lastCommit); err != nil {
		return "", fmt.Errorf("%w: %w", errNoHistory, err)
	}
	if err := runIn(source, "tar", "-xf", archive); err != nil {
		return "", err
	}
	if err := runIn(source, "go", "build", "-buildvcs=false", "-trimpath", "-o", unfinished, "./cmd/shoal"); err != nil {
		return "", err
	}
	return path, os.Rename(unfinished, path)
})

func runIn(dir string, line ...string) error {
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w: %s", line, err, out)
	}
	return nil
}

var settings = []string{"--enable-debug-command", "yes"}

// cluster forms a cluster of the release.
func (r release) cluster(t *testing.T, masters, replicas int) *rig.Cluster {
	t.Helper()
	return rig.Run(t, rig.Options{Executable: r.path, Masters: masters, Replicas: replicas, Args: settings})
}

// tool runs the release's "shoal cluster", and returns what it printed.
func (r release) tool(args ...string) (string, error) {
	out, err := exec.Command(r.path, append([]string{"cluster"}, args...)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("shoal %s, cluster %v: %w\n%s", r.name, args, err, out)
	}
	return string(out), err
}

func (r release) mustTool(t *testing.T, args ...string) {
	t.Helper()
	_, err := r.tool(args...)
	rig.Check(t, err)
}

// start starts the release on a server's directory and port.
func (r release) start(t *testing.T, s *proc.Server) {
	t.Helper()
	s.Executable = r.path
	rig.Check(t, s.Restart())
	s.AwaitInfo(t, "shoal_version", r.name)
}

// awaitHealthy waits until the cluster has settled, and the release's tool finds no fault.
func (r release) awaitHealthy(t *testing.T, c *rig.Cluster) {
	t.Helper()
	c.MustSettle(t)
	proc.Eventually(t, "the cluster is healthy", func() error {
		_, err := r.tool("status", c.Nodes[0].Addr())
		return err
	})
}

// install takes the steps of docs/operations.md on one node.
func (r release) install(t *testing.T, c *rig.Cluster, n *rig.Node) {
	t.Helper()
	r.mustTool(t, "failover", n.Addr(), "--step-down")
	rig.Check(t, n.Terminate())
	r.start(t, n.Server)
	r.awaitHealthy(t, c)
}
