package voters

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"shoal/e2e/internal/fault"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// Each harms a node's cluster-config-file alone, until the test ends.
var harms = map[string]func(*testing.T, *rig.Node){
	"failing": func(t *testing.T, n *rig.Node) { rig.Check(t, os.Truncate(configFile(n), 0)) },
	"hung": func(t *testing.T, n *rig.Node) {
		proc.Tool(t, "strace")
		undo, err := fault.HangClusterFile(n.Server)
		if err != nil {
			proc.Missing(t, err.Error())
		}
		t.Cleanup(func() { rig.Check(t, undo()) })
	},
}

func TestALeaderAndMasterThatCannotWriteItsFileGivesUpBoth(t *testing.T) {
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			c := start(t, 1, 2)
			old, err := c.Leader()
			rig.Check(t, err)
			rig.Check(t, c.Promote(old))
			write(t, old, "a")
			harm(t, old)
			// The fault shows at the next change, which the others must commit.
			await(t, c.Without(old)[0], "OK", "CLUSTER", "DELSLOTS", "1")
			var heir *rig.Node
			proc.Eventually(t, "the old master knows its heir", func() (err error) {
				for _, n := range c.Without(old) {
					if old.MustView(t).Owner("a") == n.ID {
						heir = n
						return nil
					}
				}
				return errors.New("it does not")
			})
			await(t, heir, "OK", "CLUSTER", "ADDSLOTS", "1")
			wantKeys(t, heir, "a")
		})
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
