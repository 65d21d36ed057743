// Package apps runs real applications: on one server, each in databases of its own, and on a
// cluster of three masters and three replicas, while the masters of their keys are killed
// and their slot moves, or through its proxy.
package apps

import (
	"fmt"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func start(t *testing.T) *rig.Cluster {
	t.Helper()
	t.Parallel()
	return rig.Run(t, rig.Options{Replicas: 1, Brisk: true})
}

// upheave kills the master of a key, moves the key's slot to another shard, and
// kills the master there. So the application is served in turn by a master, its
// replica, a slot's new owner and that one's replica. On each, its count of work
// done must grow by stride.
func upheave(t *testing.T, c *rig.Cluster, key string, stride int64, done func() (int64, error)) {
	t.Helper()
	progress := func(when string) {
		t.Helper()
		goal := int64(-1)
		proc.Eventually(t, "the application works "+when, func() error {
			if t.Failed() {
				t.Fatal("the application failed " + when)
			}
			count, err := done()
			if err == nil && goal < 0 {
				goal = count + stride
			}
			if err == nil && count < goal {
				err = fmt.Errorf("it has done %d of %d", count, goal)
			}
			return err
		})
	}
	progress("at first")
	killed := killMaster(t, c, key)
	progress("after a failover")
	rig.Check(t, killed.Restart())
	c.MustSettle(t)
	moveSlot(t, c, key)
	progress("after its slot has moved")
	killMaster(t, c, key)
	progress("after a failover of the slot's new owner")
}

func killMaster(t *testing.T, c *rig.Cluster, key string) *rig.Node {
	t.Helper()
	master, _ := c.MustShard(t, key)
	master.Kill()
	c.MustSettle(t)
	return master
}

func moveSlot(t *testing.T, c *rig.Cluster, key string) {
	t.Helper()
	m := move.Move{Spelling: move.Valkey, First: rig.Slot(key), Last: rig.Slot(key)}
	m.Source, _ = c.MustShard(t, key)
	for _, tag := range rig.Tags {
		if master, _ := c.MustShard(t, tag); master != m.Source {
			m.Target = master
		}
	}
	rig.Check(t, m.Run())
	c.MustSettle(t)
}
