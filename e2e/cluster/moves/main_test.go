// Package moves tests whole-slot migration on real nodes: what arrives, what
// clients see, and what is left when either side dies, freezes or is cut off. It
// never checks how long that takes: scripts/bench migration does.
package moves

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

func TestMain(m *testing.M) {
	rig.EnterNetwork()
	os.Exit(m.Run())
}

// start lets a test run beside others, and forms its cluster.
func start(t *testing.T, options rig.Options) *rig.Cluster {
	t.Helper()
	if options.Hosts {
		rig.NeedNetwork(t)
	}
	t.Parallel()
	return rig.Run(t, options)
}

// twoShards is the cluster that a job needs.
func twoShards(settings ...string) rig.Options {
	return rig.Options{Masters: 2, Replicas: 1, Args: slices.Concat(withDebug, settings)}
}

var withDebug = []string{"--enable-debug-command", "yes"}

// follow starts a replica outside the cluster. It knows nothing of slots, so it
// shows the keys that its master hides.
func follow(t *testing.T, master *rig.Node) *proc.Server {
	t.Helper()
	s := proc.Run(t, proc.Options{Args: slices.Concat(withDebug, []string{"--appendonly", "no", "--save", ""})})
	s.Must(t, "REPLICAOF", master.Host, strconv.Itoa(master.Port))
	proc.Eventually(t, "a replica has synced with "+master.String(), func() error {
		return expect("its link", s.Must(t, "INFO", "replication").Info()["master_link_status"], "up")
	})
	return s
}

func size(t *testing.T, s *proc.Server) int {
	t.Helper()
	keys, _ := s.Must(t, "DBSIZE").Int()
	return int(keys)
}

func mustPipeline(t *testing.T, s *proc.Server, commands [][]string) []wire.Reply {
	t.Helper()
	replies, err := s.Connect(t).Pipeline(commands)
	rig.Check(t, err)
	for i, reply := range replies {
		if reply.Err() != nil {
			t.Fatalf("%.60s on %s: %s", wire.Format(commands[i]), s, reply)
		}
	}
	return replies
}

func expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %v, want %v", what, got, want)
	}
	return nil
}
