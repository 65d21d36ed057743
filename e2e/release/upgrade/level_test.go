package upgrade_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/topology"
)

// awaitLevels waits until a node of this release reports the level that all speak, and the one in use.
func awaitLevels(t *testing.T, n *rig.Node, spoken, committed topology.Level) {
	t.Helper()
	proc.Eventually(t, "the levels are as expected", func() error {
		return errors.Join(
			n.Expect("cluster_level_spoken", fmt.Sprint(spoken), "CLUSTER", "INFO"),
			n.Expect("cluster_level_committed", fmt.Sprint(committed), "CLUSTER", "INFO"))
	})
}

// useLevel is a command that needs topology.LevelSafeguards, which the last release lacks.
var useLevel = []string{"CLUSTER", "CLEAR-LOSSES", "1"}

// wantStop starts the release on a node's directory, and waits until it has stopped with a reason.
func (r release) wantStop(t *testing.T, s *proc.Server, reason string) {
	t.Helper()
	s.Executable = r.path
	rig.Check(t, s.Launch())
	proc.Eventually(t, s.String()+" stops", func() error {
		if s.Running() {
			return errors.New("it is running")
		}
		return nil
	})
	if s.Wait() == nil || !strings.Contains(s.LatestLog(), reason) {
		t.Fatalf("%s ended with %v, and should say %q", s, s.Wait(), reason)
	}
}

func TestALevelWaitsForEveryNodeAndThenNeverFalls(t *testing.T) {
	t.Parallel()
	last, this := releases(t)
	c := this.cluster(t, 1, 3)
	master := c.Nodes[0]
	writeSample(t, master.Server, "a", "kept")
	want := sampleOf(t, master.Server)
	voters, err := c.Voters()
	rig.Check(t, err)
	// The node without a vote hears of changes in another way than a voter.
	voter, listener := c.Without(append(c.Without(voters...), master)...)[0], c.Without(voters...)[0]
	if listener == master {
		rig.Check(t, c.Promote(voter))
		master, voter = voter, c.Without(voter, listener)[0]
	}

	last.install(t, c, voter)
	awaitLevels(t, master, last.level, 0)
	if _, err := master.Call(useLevel...); err == nil || !strings.Contains(err.Error(), voter.ID) {
		t.Fatalf("beside %s at %s: %v", last.name, voter.ID, err)
	}
	proc.Operate(t, false, voter.ID, "changes", master.Addr())
	this.install(t, c, voter)
	awaitLevels(t, master, this.level, 0)

	rig.Check(t, errors.Join(voter.Terminate(), listener.Terminate()))
	proc.Eventually(t, "the level is used", func() error {
		_, err := master.Call(useLevel...)
		return err
	})
	awaitLevels(t, master, this.level, topology.LevelSafeguards)
	for _, n := range []*rig.Node{voter, listener} {
		// First its directory is from before the commit, and then from after it.
		last.wantStop(t, n.Server, "newer release")
		this.start(t, n.Server)
		awaitLevels(t, n, this.level, topology.LevelSafeguards)
		rig.Check(t, n.Terminate())
		last.wantStop(t, n.Server, "run a newer release")
		this.start(t, n.Server)
	}
	this.awaitHealthy(t, c)
	awaitLevels(t, master, this.level, topology.LevelSafeguards)
	awaitEqualCopies(t, c)
	wantSample(t, want, sampleOf(t, master.Server))
}

func TestACopyOfTheLastReleasesNodeIsRefused(t *testing.T) {
	t.Parallel()
	last, this := releases(t)
	c := last.cluster(t, 1, 1)
	n, twin := c.Nodes[0], proc.Prepare(t, proc.Options{Args: c.Nodes[0].Args})
	rig.Check(t, n.Freeze())
	rig.Check(t, errors.Join(os.CopyFS(twin.Dir, os.DirFS(n.Dir)), n.Thaw()))
	this.wantStop(t, twin, "already running at "+n.Addr())
	last.awaitHealthy(t, c)
}
