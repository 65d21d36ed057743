package standby_test

import (
	"errors"
	"regexp"
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/tool"
	"shoal/e2e/internal/traffic"
	"shoal/e2e/internal/wire"
)

// total adds up the accounts of a traffic.Bank, and reports whether any has money.
func total(t *testing.T, proxy *proc.Server) (sum int64, used bool) {
	t.Helper()
	for _, key := range proxy.Must(t, "KEYS", "bank:account:*").Strings() {
		n, err := strconv.ParseInt(proxy.Must(t, "GET", key).Text, 10, 64)
		rig.Check(t, err)
		sum, used = sum+n, used || n != 0
	}
	return sum, used
}

// The steps are those of the runbook in docs/backup.md.
func TestLoseARegionAndComeBack(t *testing.T) {
	t.Parallel()
	east, west := cluster(t, 3, 0), cluster(t, 2, 0)
	eastProxy, westProxy := proxyOf(t, east), proxyOf(t, west)
	eastProxy.Must(t, "SET", "expiring", "v", "EX", "5000")
	old := follow(t, east, west).Says(t, caughtUp)
	bank := traffic.StartBank(eastProxy.Addr(), "bank", wire.DefaultTimeout, wire.DefaultTimeout, wire.DefaultTimeout)
	defer bank.Stop()
	proc.Eventually(t, "transfers arrive", func() error {
		if _, used := total(t, westProxy); !used || bank.Served() < 100 {
			return errors.New("too few have")
		}
		return nil
	})

	// The tool outlives the region, with changes in hand.
	rig.Check(t, old.Freeze())
	eastProxy.Must(t, "SET", "unsent", "1")
	bank.Stop()
	for _, n := range east.Nodes {
		n.Kill()
	}
	proc.Operate(t, true, "Would promote", "promote", address(west), "--dry-run")
	promotions := []*tool.Run{tool.Start(t, "promote", address(west)), tool.Start(t, "promote", address(west))}
	for _, p := range promotions {
		p.Says(t, "every change that its source made up to").Ends(t, true, "takes writes now")
	}
	westProxy.Must(t, "SET", "written in the west", "1")
	rig.Check(t, old.Thaw())
	old.Ends(t, true, "has been promoted")
	if sum, used := total(t, westProxy); sum != 0 || !used {
		t.Errorf("the accounts add up to %d", sum)
	}
	if n := westProxy.Must(t, "EXISTS", "unsent", "shoal:standby").Text; n != "0" {
		t.Errorf("%s keys have arrived that must not", n)
	}

	rig.Check(t, east.RestartAll())
	east.MustSettle(t)
	stale := follow(t, east, west, "--replace")
	stale.Ends(t, false, "--undo-promotion")
	id := regexp.MustCompile(`--undo-promotion (\S+)`).FindStringSubmatch(stale.Output())[1]
	follow(t, east, west, "--undo-promotion", id, "--dry-run").Ends(t, true, "Would make")
	follow(t, west, east).Ends(t, false, "writes that never reached")
	back := follow(t, west, east, "--replace").Says(t, caughtUp)
	awaitSame(t, west, east)

	// Going home loses nothing, so it needs no flag.
	proc.Operate(t, true, "takes writes now", "promote", address(east))
	back.Ends(t, true, "has been promoted")
	follow(t, east, west).Says(t, caughtUp)
	awaitReply(t, eastProxy, "OK", "SET", "home", "1")
	awaitSame(t, east, west)
}

func TestAStandbyThatIsNotWholeIsPromotedOnlyByForce(t *testing.T) {
	t.Parallel()
	source, standby := cluster(t, 1, 0, "--cluster-databases", "32"), cluster(t, 1, 0)
	play(t, source.Nodes[0].Server, "SELECT 20\nSET k v")
	follow(t, source, standby).Ends(t, false, "has no database 20")
	proc.Operate(t, false, "not whole", "promote", address(standby))
	awaitReply(t, standby.Nodes[0].Server, "against a standby", "SET", "k", "v")
	proc.Operate(t, true, "It is not whole", "promote", address(standby), "--force")
	standby.Nodes[0].Must(t, "SET", "k", "v")

	name := address(standby)
	source.Nodes[0].Must(t, "CLUSTER", "FOLLOWER", "standby", name, "1")
	proc.Operate(t, false, "The standby "+name, "status", address(source))
	proc.Operate(t, true, "No node has", "forget-follower", address(source), name)
	if info := source.Nodes[0].Must(t, "INFO").Info(); info["shoal_follower0"] != "" {
		t.Error("a follower is left: ", info["shoal_follower0"])
	}
}
