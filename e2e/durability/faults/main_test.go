// Package faults kills, freezes and partitions real nodes, and checks that no
// promise is broken and that the cluster recovers. It never checks how long that
// takes: scripts/bench faults does.
package faults

import (
	"os"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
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

func awaitField(t *testing.T, n *rig.Node, field, want string, command ...string) {
	t.Helper()
	proc.Eventually(t, n.String()+" has "+field+":"+want, func() error { return n.Expect(field, want, command...) })
}

func awaitMaster(t *testing.T, n *rig.Node) {
	t.Helper()
	awaitField(t, n, "role", "master", "INFO", "replication")
}
