package upgrade_test

import (
	"errors"
	"fmt"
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
