package voters

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func wantHandover(t *testing.T, from, to *rig.Node) {
	t.Helper()
	await(t, to, "OK", "CLUSTER", "FAILOVER")
	wantKeys(t, to, "a")
	proc.Eventually(t, "the old master redirects", func() error {
		if _, err := from.Call("GET", key("a", 0)); err == nil || !strings.HasSuffix(err.Error(), to.Addr()) {
			return fmt.Errorf("it answers with the error %w", err)
		}
		return nil
	})
}

func TestAMasterWhoseFileCannotBeWrittenHandsOver(t *testing.T) {
	c := start(t, 1, 2)
	master, err := c.Leader()
	rig.Check(t, err)
	rig.Check(t, c.Promote(master))
	write(t, master, "a")
	rig.Check(t, os.Truncate(configFile(master), 0))
	wantHandover(t, master, c.Without(master)[0])
	if !strings.Contains(master.LatestLog(), "Cannot write the cluster-config-file") {
		t.Errorf("it said only:\n%s", master.LatestLog())
	}
}

func TestAFullDiskLeavesRoomForTheTopology(t *testing.T) {
	t.Parallel()
	// The small disk exists only in the server's own mount namespace.
	s := proc.Prepare(t, proc.Options{Args: []string{"--cluster-enabled", "yes", "--appendonly", "no"}})
	s.Wrapper = []string{"unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=4m tmpfs "$0" && cd "$0" && exec "$@"`, s.Dir}
	if out, err := exec.CommandContext(t.Context(), s.Wrapper[0], append(s.Wrapper[1:], "true")...).CombinedOutput(); err != nil {
		proc.Missing(t, fmt.Sprintf("cannot mount a small disk: %v: %s", err, out))
	}
	rig.Check(t, s.Restart())
	if os.WriteFile(filepath.Join("/proc", strconv.Itoa(s.PID()), "root", s.Dir, "ballast"), make([]byte, 4<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	// Each of these makes the topology larger.
	for round := range 4 {
		command := []string{"CLUSTER", "ADDSLOTS"}
		for i := range 1000 {
			command = append(command, strconv.Itoa(2*(1000*round+i)))
		}
		s.Must(t, command...)
	}
	s.Must(t, "CLUSTER", "SAVECONFIG")
}
