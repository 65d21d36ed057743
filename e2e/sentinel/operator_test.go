package sentinel_test

import (
	"path/filepath"
	"testing"
)

func TestTheToolOperatesAGroup(t *testing.T) {
	g := startGroup(t)
	old, fresh := g.master(t), startMember(t)
	seed := old.Addr()
	old.Must(t, "MSET", "a", "1", "b", "2")
	g.create(t) // again
	operate(t, true, "Sentinel name: "+name, "status", seed)
	operate(t, true, `"sentinel_name": "`+name, "status", seed, "--json")

	operate(t, false, "majority", "create", "--sentinel", name, g[0].Addr(), g[1].Addr())
	operate(t, false, "no space", "create", "--sentinel", "two words", g[0].Addr(), g[1].Addr(), g[2].Addr())
	operate(t, false, "already belongs", "create", "--sentinel", "other", g[0].Addr(), g[1].Addr(), g[2].Addr())
	operate(t, false, "add --sentinel", "create", "--replicas", "2", g[0].Addr(), g[1].Addr(), g[2].Addr())
	operate(t, false, "with --replica", "add-node", fresh.Addr(), seed)
	operate(t, false, "slots cannot move", "rebalance", seed)
	operate(t, false, "slots cannot move", "move", seed, "--slots", "0-9", "--to", seed)
	operate(t, false, "add a node first", "remove-node", seed)

	operate(t, true, "in-sync replica", "add-node", fresh.Addr(), seed, "--replica")
	operate(t, true, "Would make", "remove-node", seed, "--dry-run")
	operate(t, true, "can be stopped", "remove-node", seed)
	expect(t, old.Connect(t), "GET a", "MASTERDOWN")
	expect(t, dial(t, old.sentinel), "SENTINEL GET-MASTER-ADDR-BY-NAME "+name, "nil")
	g = append(g.without(old), fresh)
	listed(t, fresh.sentinel, "SENTINELS", g[0].sentinel+" sentinel", g[1].sentinel+" sentinel")
	operate(t, true, "is the master", "failover", g.master(t).Addr(), "--step-down")

	backup := filepath.Join(t.TempDir(), "backup")
	operate(t, true, "", "backup", fresh.Addr(), backup)
	g.master(t).Must(t, "FLUSHALL")
	operate(t, true, "", "restore", backup, fresh.Addr())
	expect(t, g.master(t).Connect(t), "EXISTS a b", "2")

	operate(t, true, "in-sync replica", "add-node", seed, fresh.Addr(), "--replica")
	expect(t, old.Connect(t), "EXISTS a b", "2")
}
