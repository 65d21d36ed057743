package sentinel_test

import (
	"fmt"
	"testing"

	"shoal/e2e/internal/proc"
)

// configure changes a replica's setting, and waits until every member lists it with a priority.
func (g group) configure(t *testing.T, replica *member, setting, value, priority string) {
	t.Helper()
	replica.Must(t, "CONFIG", "SET", setting, value)
	for _, m := range g {
		proc.Eventually(t, m.String()+" knows the priority", func() error {
			reply, err := ask(m.sentinel, "SENTINEL", "REPLICAS", name)
			for _, entry := range reply.Elems {
				if entry.Field("name").Text == replica.Addr() && entry.Field("slave-priority").Text == priority {
					return nil
				}
			}
			return fmt.Errorf("got %v, %w", reply, err)
		})
	}
}

func TestThePriorityChoosesTheNextMaster(t *testing.T) {
	g := startGroup(t)
	master := g.master(t)
	// Each node is preferred once, so no other order can pass.
	for i := range len(g) + 1 {
		heir := g[i%len(g)]
		if heir == master {
			continue
		}
		g.configure(t, g.without(master).without(heir)[0], "replica-priority", "20", "20")
		g.configure(t, heir, "replica-priority", "10", "10")
		expect(t, dial(t, master.sentinel), "SENTINEL FAILOVER "+name, "OK")
		if master = g.master(t); master != heir {
			t.Fatalf("%s took over, not %s", master, heir)
		}
	}

	for _, heir := range g.without(master) {
		g.configure(t, g.without(master).without(heir)[0], "replica-priority", "0", "0")
		g.configure(t, heir, "replica-priority", "50", "50")
		proc.Operate(t, true, "make "+heir.Addr()+" the master", "failover", master.Addr(), "--step-down", "--dry-run")
	}

	replicas := g.without(master)
	never, heir := replicas[0], replicas[1]
	g.configure(t, never, "replica-priority", "0", "0")
	g.configure(t, heir, "cluster-replica-no-failover", "yes", "0")
	for _, m := range g {
		expect(t, dial(t, m.sentinel), "SENTINEL FAILOVER "+name, "NOGOODSLAVE")
	}

	heir.Must(t, "CONFIG", "SET", "replica-priority", "99")
	g.configure(t, heir, "cluster-replica-no-failover", "no", "99")
	master.Kill()
	if got := replicas.master(t); got != heir {
		t.Errorf("%s took over with priority 0", got)
	}
}
