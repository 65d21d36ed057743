package faults

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// The MIGRATE and the pause would both last an hour, so only giving way ends them.
func TestAHandoverDoesNotWaitForAHungMigrate(t *testing.T) {
	t.Parallel()
	for name, handOver := range map[string]func(*testing.T, *rig.Node, *rig.Node){
		"failover": func(t *testing.T, _, replica *rig.Node) { replica.Must(t, "CLUSTER", "FAILOVER") },
		"sigterm":  func(t *testing.T, master, _ *rig.Node) { rig.Check(t, master.Terminate()) },
	} {
		t.Run(name, func(t *testing.T) {
			const hour = "3600000"
			c := start(t, rig.Options{Masters: 1, Replicas: 2})
			master, replica := c.MustShard(t, "foo")
			master.Must(t, "SET", "{foo}moving", "kept")
			target := proc.Run(t, proc.Options{})
			target.Must(t, "CLIENT", "PAUSE", hour, "WRITE")
			mover := master.Connect(t)
			rig.Check(t, mover.Send("MIGRATE", target.Host, strconv.Itoa(target.Port), "{foo}moving", "0", hour))
			proc.Eventually(t, "the target holds the key back", func() error {
				if !strings.Contains(target.Must(t, "CLIENT", "LIST").Text, "cmd=restore-asking") {
					return errors.New("it has not been offered")
				}
				return nil
			})
			master.Must(t, "SET", "{foo}neighbour", "written")
			master.Must(t, "SAVE")

			handOver(t, master, replica)
			if reply, err := mover.Receive(); err == nil && !strings.HasPrefix(reply.Text, "IOERR") {
				t.Errorf("MIGRATE gave %s", reply)
			}
			c.MustSettle(t)
			heir, _ := c.MustShard(t, "foo")
			if heir == master {
				t.Fatal("the master has not changed")
			}
			expectText(t, heir, "kept", "GET", "{foo}moving")
			expectText(t, heir, "written", "GET", "{foo}neighbour")
		})
	}
}
