package upgrade_test

import (
	"os"
	"path/filepath"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// bothWays runs a test from the last release to this one, and back.
func bothWays(t *testing.T, test func(t *testing.T, from, to release)) {
	t.Helper()
	last, this := releases(t)
	t.Run("up", func(t *testing.T) { test(t, last, this) })
	t.Run("down", func(t *testing.T) { test(t, this, last) })
}

func wantCode(t *testing.T, s *proc.Server, parts ...string) {
	t.Helper()
	for _, part := range parts {
		s.Must(t, "FCALL", part, "0")
		s.Must(t, "EVALSHA", s.Must(t, "EVAL", "return redis.sha1hex(ARGV[1])", "0", "return '"+part+"'").Text, "0")
	}
}

func awaitServing(t *testing.T, s *proc.Server) {
	t.Helper()
	proc.Eventually(t, "it serves", func() error {
		_, err := s.Call("GET", "key")
		return err
	})
}

// The second release adds to the first one's files, and the first then opens those.
func TestEachReleaseOpensTheOthersDirectory(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, from, to release) {
		for name, stop := range map[string]func(*proc.Server) error{
			"stopped": func(s *proc.Server) error { return s.Terminate() },
			"killed":  func(s *proc.Server) error { s.Kill(); return nil },
		} {
			t.Run(name, func(t *testing.T) {
				n := from.cluster(t, 1, 0).Nodes[0]
				switchTo := func(r release, parts ...string) {
					t.Helper()
					want := sampleOf(t, n.Server)
					rig.Check(t, stop(n.Server))
					r.start(t, n.Server)
					awaitServing(t, n.Server)
					wantSample(t, want, sampleOf(t, n.Server))
					wantCode(t, n.Server, parts...)
					if id := n.Must(t, "CLUSTER", "MYID").Text; id != n.ID {
						t.Fatalf("under %s the node's id is %s, not %s", r.name, id, n.ID)
					}
				}
				writeSample(t, n.Server, "a", "base")
				n.Must(t, "BGREWRITEAOF")
				n.AwaitInfo(t, "aof_rewrite_in_progress", "0")
				writeSample(t, n.Server, "a", "log")
				switchTo(to, "base", "log")
				writeSample(t, n.Server, "a", "added")
				switchTo(from, "base", "log", "added")
				writeSample(t, n.Server, "a", "again")
				switchTo(to, "base", "log", "added", "again")
			})
		}
	})
}

func TestEachReleaseOpensTheOthersSnapshot(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, from, to release) {
		s := proc.Run(t, proc.Options{Executable: from.path, Args: append([]string{"--appendonly", "no"}, settings...)})
		writeSample(t, s, "a", "saved")
		want := sampleOf(t, s)
		s.Must(t, "SAVE")
		to.start(t, s)
		wantSample(t, want, sampleOf(t, s))
		wantCode(t, s, "saved")
	})
}

func TestEachReleaseRestoresTheOthersBackup(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, from, to release) {
		source, target, dir := from.cluster(t, 3, 0), to.cluster(t, 2, 0), filepath.Join(t.TempDir(), "backup")
		fillCluster(t, source)
		from.mustTool(t, "backup", source.Nodes[0].Addr(), dir)
		to.mustTool(t, "restore", dir, target.Nodes[0].Addr())
		wantSample(t, sampleOfCluster(t, source), sampleOfCluster(t, target))
		wantCode(t, target.Nodes[0].Server, "first")
	})
}

func TestEachReleaseSyncsFromTheOther(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, from, to release) {
		c := from.cluster(t, 1, 0)
		master, replica := c.Nodes[0], c.MustAdd(t, 1)[0]
		writeSample(t, master.Server, "a", "snapshot")
		replica.Kill()
		rig.Check(t, os.RemoveAll(replica.Dir))
		rig.Check(t, os.Mkdir(replica.Dir, 0o750))
		to.start(t, replica.Server)
		replica.ID = replica.Must(t, "CLUSTER", "MYID").Text
		to.mustTool(t, "add-node", replica.Addr(), master.Addr(), "--replica")
		writeSample(t, master.Server, "a", "stream")
		want := sampleOf(t, master.Server)
		to.awaitHealthy(t, c)
		rig.Check(t, c.Promote(replica))
		wantSample(t, want, sampleOf(t, replica.Server))
		wantCode(t, replica.Server, "snapshot", "stream")
	})
}

// The topology that the nodes start from still has the other release's level.
func TestAStoppedClusterStartsOnTheOtherRelease(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, from, to release) {
		c := from.cluster(t, 1, 2)
		writeSample(t, c.Nodes[0].Server, "a", "kept")
		want := sampleOfCluster(t, c)
		for _, n := range c.Nodes {
			rig.Check(t, n.Freeze())
		}
		for _, n := range c.Nodes {
			n.Kill()
			n.Executable = to.path
		}
		rig.Check(t, c.RestartAll())
		to.awaitHealthy(t, c)
		wantSample(t, want, sampleOfCluster(t, c))
		awaitEqualCopies(t, c)
	})
}
