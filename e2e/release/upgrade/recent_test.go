package upgrade_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
	"shoal/internal/topology"
)

func TestFieldsAndStreamsWaitForEveryNode(t *testing.T) {
	t.Parallel()
	last, this := releases(t)
	c := this.cluster(t, 1, 1)
	master, old := c.MustShard(t, "k")
	last.install(t, c, old)
	awaitLevels(t, master, last.level, 0)
	piece := func(staging, line string) []string {
		return []string{"RESTORE-PIECE", "{" + staging + "}new", staging, "NEXT", string(wire.AppendCommand(nil, strings.Fields(line)...))}
	}
	for _, line := range []string{"HSET h f v", "XADD s 1 f v", "XGROUP CREATE s g 0", "EXPIRE h 1000", "EXPIRE s 1000"} {
		master.Must(t, strings.Fields(line)...)
	}
	recent := []string{
		"HPEXPIREAT h 32503680000000 FIELDS 1 f", "hexpire h 1000 FIELDS 1 f", "HSETEX h EX 1000 FIELDS 1 f v", "HGETEX h EX 1000 FIELDS 1 f",
		"XNACK s g FAIL IDS 1 1 FORCE", "XCFGSET s IDMP-MAXSIZE 5", "XIDMPRECORD s p m 1", "XADD s IDMP p n * f v", "XTRIM s MAXLEN 0 ACKED", "MOVE h 1",
	}
	for _, line := range recent {
		args := strings.Fields(line)
		if _, err := master.Call(args...); err == nil || !strings.Contains(err.Error(), old.ID) {
			t.Errorf("%s: %v", line, err)
		}
		if _, err := master.Call(piece(args[1], line)...); err == nil || !strings.Contains(err.Error(), old.ID) && !strings.Contains(err.Error(), "feature level 3") {
			t.Errorf("%s, as a piece: %v", line, err)
		}
	}
	master.Must(t, piece("h", "hset h g v")...)
	awaitLevels(t, master, last.level, 0)
	awaitEqualCopies(t, c)

	this.install(t, c, old)
	awaitLevels(t, master, this.level, 0)
	master.Must(t, piece("s", "XCFGSET s IDMP-MAXSIZE 5")...)
	awaitLevels(t, master, this.level, topology.LevelDatabases)
	for _, line := range recent {
		master.Must(t, strings.Fields(line)...)
	}
}

// startOn gives a stopped node one of the sample files as its only data, and starts it.
func startOn(t *testing.T, n *rig.Node, sample string) {
	t.Helper()
	root, err := proc.Root()
	rig.Check(t, err)
	file, err := os.ReadFile(filepath.Join(root, "internal", "persistence", "rdb", "testdata", sample))
	rig.Check(t, errors.Join(err, os.RemoveAll(filepath.Join(n.Dir, "appendonlydir")), os.WriteFile(filepath.Join(n.Dir, "dump.rdb"), file, 0o600)))
	rig.Check(t, n.Restart())
}

func TestLoadedDataCommitsItsLevel(t *testing.T) {
	t.Parallel()
	_, this := releases(t)
	for _, sample := range []string{"redis-8.8/databases.rdb", "redis-8.8/field-expiry.rdb", "shoal/extended-streams.rdb"} {
		n := this.cluster(t, 1, 0).Nodes[0]
		rig.Check(t, n.Terminate())
		startOn(t, n, sample)
		awaitLevels(t, n, this.level, topology.LevelDatabases)
	}
}

func TestLoadedDataNamesTheNodeThatIsTooOld(t *testing.T) {
	t.Parallel()
	last, this := releases(t)
	c := this.cluster(t, 2, 0)
	master, _, err := c.Shard("session") // the sample's key
	rig.Check(t, err)
	old := c.Without(master)[0]
	rig.Check(t, old.Terminate())
	last.start(t, old.Server)
	awaitLevels(t, master, last.level, 0)
	rig.Check(t, master.Terminate())
	startOn(t, master, "redis-8.8/field-expiry.rdb")
	proc.Eventually(t, "the log names the old node", func() error {
		if !strings.Contains(master.LatestLog(), old.ID+"@"+old.Addr()) {
			return errors.New("it does not")
		}
		return nil
	})
	rig.Check(t, old.Terminate())
	this.start(t, old.Server)
	awaitLevels(t, master, this.level, topology.LevelDatabases)
}
