package faults

import (
	"strings"
	"testing"

	"shoal/e2e/internal/fault"
	"shoal/e2e/internal/move"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

var secured = rig.Options{Replicas: 1, Secured: true}

func TestSecuredClusterLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	for _, f := range fault.All {
		t.Run(f.Name, func(t *testing.T) { survive(t, f, secured) })
	}
}

func TestSecuredClusterReshardsKeyByKey(t *testing.T) {
	reshardThroughDeaths(t, secured, "AUTH2", rig.User, rig.Password)
}

func TestSecuredClusterMovesSlotsUnderWrites(t *testing.T) {
	c := start(t, secured)
	source, _ := c.MustShard(t, "foo")
	target, heir := c.MustShard(t, "b")
	writers := traffic.RunWriters(t, c.Addrs(), rig.Tags...)
	slot := rig.Slot("foo")
	rig.Check(t, move.Move{Spelling: move.Valkey, Source: source, Target: target, First: slot - 100, Last: slot + 100}.Run())
	target.Kill()
	awaitMaster(t, heir)
	writers.MustLoseNothing(t)
	if !heir.MustView(t)[heir.ID].Owns(slot) {
		t.Errorf("the heir lacks slot %d", slot)
	}
	if reply, err := heir.Do("AUTH", "default", ""); err != nil || !strings.HasPrefix(reply.Text, "WRONGPASS") {
		t.Errorf("the default user got %s, %v", reply, err)
	}
}
