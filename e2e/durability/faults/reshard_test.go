package faults

import (
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

func TestReshardSurvivesTheDeathOfEitherSide(t *testing.T) {
	reshardThroughDeaths(t, rig.Options{Replicas: 1})
}

func reshardThroughDeaths(t *testing.T, options rig.Options, login ...string) {
	t.Parallel()
	for victim, tag := range map[string]string{"source": "foo", "target": "b"} {
		t.Run(victim, func(t *testing.T) {
			c := start(t, options)
			source, _ := c.MustShard(t, "foo")
			target, _ := c.MustShard(t, "b")
			slot, keys := strconv.Itoa(rig.Slot("foo")), []string{"{foo}moved", "{foo}left"}
			migrate := func(key string) {
				t.Helper()
				source.Must(t, append([]string{"MIGRATE", target.Host, strconv.Itoa(target.Port), key, "0", "5000"}, login...)...)
			}
			source.Must(t, "MSET", keys[0], "kept", keys[1], "kept")
			target.Must(t, "CLUSTER", "SETSLOT", slot, "IMPORTING", source.ID)
			source.Must(t, "CLUSTER", "SETSLOT", slot, "MIGRATING", target.ID)
			migrate(keys[0])

			dead, heir := c.MustShard(t, tag)
			dead.Kill()
			awaitMaster(t, heir)
			client := traffic.NewClient(c.Addrs(), proc.Patience)
			defer client.Close()
			readKeys := func() {
				t.Helper()
				for _, key := range keys {
					if got, err := client.Insist(proc.Patience, "GET", key); err != nil || got.Text != "kept" {
						t.Fatalf("%s holds %s, %v", key, got, err)
					}
				}
			}
			readKeys()

			// The marks have passed to the heir, so the move goes on from where it was.
			source, _ = c.MustShard(t, "foo")
			target, _ = c.MustShard(t, "b")
			migrate(keys[1])
			target.Must(t, "CLUSTER", "SETSLOT", slot, "NODE", target.ID)
			source.Must(t, "CLUSTER", "SETSLOT", slot, "NODE", target.ID)
			rig.Check(t, dead.Restart())
			c.MustSettle(t)
			if owner, _ := c.MustShard(t, "foo"); owner != target {
				t.Errorf("%s owns the slot", owner)
			}
			readKeys()
		})
	}
}
