package sentinel_test

import (
	"path/filepath"
	"testing"

	"shoal/e2e/internal/proc"
)

func TestTheToolOperatesAGroup(t *testing.T) {
	g := startGroup(t)
	old, fresh := g.master(t), startMember(t)
	seed := old.Addr()
	old.Must(t, "MSET", "a", "1", "b", "2")
	g.create(t) // again
	proc.Operate(t, true, "Sentinel name: "+name, "status", seed)
	proc.Operate(t, true, `"sentinel_name": "`+name, "status", seed, "--json")

	proc.Operate(t, false, "majority", "create", "--sentinel", name, g[0].Addr(), g[1].Addr())
	proc.Operate(t, false, "no space", "create", "--sentinel", "two words", g[0].Addr(), g[1].Addr(), g[2].Addr())
	proc.Operate(t, false, "already belongs", "create", "--sentinel", "other", g[0].Addr(), g[1].Addr(), g[2].Addr())
	proc.Operate(t, false, "add --sentinel", "create", "--replicas", "2", g[0].Addr(), g[1].Addr(), g[2].Addr())
	proc.Operate(t, false, "with --replica", "add-node", fresh.Addr(), seed)
	proc.Operate(t, false, "slots cannot move", "rebalance", seed)
	proc.Operate(t, false, "slots cannot move", "move", seed, "--slots", "0-9", "--to", seed)
	proc.Operate(t, false, "add a node first", "remove-node", seed)

	proc.Operate(t, true, "in-sync replica", "add-node", fresh.Addr(), seed, "--replica")
	proc.Operate(t, true, "Would make", "remove-node", seed, "--dry-run")
	proc.Operate(t, true, "can be stopped", "remove-node", seed)
	expect(t, old.Connect(t), "GET a", "MASTERDOWN")
	expect(t, dial(t, old.sentinel), "SENTINEL GET-MASTER-ADDR-BY-NAME "+name, "nil")
	g = append(g.without(old), fresh)
	listed(t, fresh.sentinel, "SENTINELS", g[0].sentinel+" sentinel", g[1].sentinel+" sentinel")
	proc.Operate(t, true, "is the master", "failover", g.master(t).Addr(), "--step-down")

	backup := filepath.Join(t.TempDir(), "backup")
	proc.Operate(t, true, "", "backup", fresh.Addr(), backup)
	g.master(t).Must(t, "FLUSHALL")
	proc.Operate(t, true, "", "restore", backup, fresh.Addr())
	expect(t, g.master(t).Connect(t), "EXISTS a b", "2")

	proc.Operate(t, true, "in-sync replica", "add-node", seed, fresh.Addr(), "--replica")
	expect(t, old.Connect(t), "EXISTS a b", "2")
}
