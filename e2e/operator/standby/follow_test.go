package standby_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
	"shoal/e2e/internal/wire"
)

func TestAStandbyHasItsSourcesDataAndOnlyThat(t *testing.T) {
	t.Parallel()
	source, standby := cluster(t, 3, 0, "--repl-backlog-size", "64kb"), cluster(t, 2, 0)
	from, to := proxyOf(t, source), proxyOf(t, standby)
	writeEveryType(t, from, "copied:")
	from.Must(t, "FUNCTION", "LOAD", library("early"))
	to.Must(t, "FUNCTION", "LOAD", library("mine"))
	follow(t, source, standby).Ends(t, false, "libraries that the source lacks")
	to.Must(t, "SET", "mine", "1")
	follow(t, source, source).Ends(t, false, "same cluster")
	follow(t, source, standby).Ends(t, false, "already holds 1 keys")
	follow(t, source, standby, "--replace", "--dry-run").Ends(t, true, "Would make")
	proc.Operate(t, false, "is not a standby", "promote", address(standby))
	to.Must(t, "CONFIG", "SET", "maxmemory", "1", "maxmemory-policy", "allkeys-lru") // which a standby leaves to its source
	run := follow(t, source, standby, "--replace").Says(t, caughtUp)
	awaitSame(t, source, standby)

	t.Run("every type, script and function", func(t *testing.T) {
		writeEveryType(t, from, "followed:")
		from.Must(t, "FUNCTION", "LOAD", library("late"))
		script := from.Must(t, "SCRIPT", "LOAD", "return 8").Text
		from.Must(t, "SET", "large", strings.Repeat("x", 3<<20))
		awaitSame(t, source, standby)
		for _, n := range standby.Nodes {
			awaitReply(t, n.Server, "7", "FCALL_RO", "early", "0")
			awaitReply(t, n.Server, "7", "FCALL_RO", "late", "0")
			awaitReply(t, n.Server, "8", "EVALSHA", script, "0")
		}
	})

	t.Run("clients cannot write", func(t *testing.T) {
		owner, _ := standby.MustShard(t, "k")
		for _, s := range []*proc.Server{owner.Server, to} {
			for _, write := range [][]string{{"SET", "k", "v"}, {"FLUSHALL"}, {"EVAL", "return redis.call('INCR', 'k')", "0"}, {"FUNCTION", "FLUSH"}} {
				if _, err := s.Call(write...); err == nil || !strings.Contains(err.Error(), "against a standby") {
					t.Errorf("%v to %s gave %v", write, s, err)
				}
			}
		}
		if _, err := to.Call("MSET", "a", "1", "b", "2"); err == nil || !strings.Contains(err.Error(), "against a standby") {
			t.Errorf("a write across shards gave %v", err)
		}
		if _, err := owner.Call("CLUSTER", "SETSLOT", strconv.Itoa(rig.Slot("k")), "MIGRATING", standby.Without(owner)[0].ID); err == nil {
			t.Error("a key-by-key move has begun")
		}
		proc.Operate(t, false, "is a standby", "import", address(source), address(standby))
		follow(t, standby, source, "--replace").Ends(t, false, "is a standby of")
	})

	t.Run("only the source lets a key expire", func(t *testing.T) {
		origin, _ := source.MustShard(t, "past")
		owner, _ := standby.MustShard(t, "past")
		origin.Must(t, "DEBUG", "SET-ACTIVE-EXPIRE", "0")
		play(t, origin.Server, "SET past v PX 1\nSET {past}after 1")
		awaitReply(t, owner.Server, "1", "GET", "{past}after")
		awaitReply(t, owner.Server, "0", "EXISTS", "past") // A master would delete it here.
		none := strings.Repeat("0", 40)
		if owner.Must(t, "DEBUG", "DIGEST-VALUE", "past").Elems[0].Text == none {
			t.Error("the standby has deleted the key by itself")
		}
		origin.Must(t, "DEBUG", "SET-ACTIVE-EXPIRE", "1")
		awaitReply(t, owner.Server, none, "DEBUG", "DIGEST-VALUE", "past")
	})

	t.Run("flushes and swaps", func(t *testing.T) {
		play(t, source.Nodes[0].Server, "SELECT 5\nFLUSHDB")
		source.Nodes[2].Must(t, "FLUSHALL")
		play(t, from, "MULTI\nSET a 1\nSET b 2\nSWAPDB 0 5\nSET c 3\nEXEC")
		awaitSame(t, source, standby)
		play(t, from, "FLUSHALL\nSET kept 1\nSET deleted 1")
		awaitSame(t, source, standby)
	})

	t.Run("lag", func(t *testing.T) {
		proc.Eventually(t, "both clusters show the lag", func() (err error) {
			for c, want := range map[*rig.Cluster]string{source: "The standby " + address(standby), standby: "This standby of " + address(source)} {
				if out, _ := proc.Operator(t, "status", address(c)).Output(); !strings.Contains(string(out), want) || strings.Contains(string(out), "copying") {
					err = errors.Join(err, fmt.Errorf("status says\n%s", out))
				}
			}
			return err
		})
	})

	if strings.Count(run.Output(), "Copying") != len(source.Nodes) {
		t.Errorf("something was copied twice:\n%s", run.Output())
	}
	run.Stop(t, stopped)

	t.Run("a gap is copied over, and no key that stays is ever missing", func(t *testing.T) {
		play(t, from, "DEL deleted\nFUNCTION DELETE early")
		for _, tag := range rig.Tags {
			for i := range 40 {
				from.Must(t, "SET", fmt.Sprintf("{%s}filler%d", tag, i%2), strings.Repeat("x", 100_000))
			}
		}
		owner, _ := standby.MustShard(t, "kept")
		again, conn := follow(t, source, standby), owner.Connect(t)
		proc.Eventually(t, "the standby has caught up", func() error {
			if reply, err := conn.Call("GET", "kept"); err != nil || reply.Text != "1" {
				t.Fatalf("during the copy a key reads as %s, %v", reply, err)
			}
			if !strings.Contains(again.Output(), caughtUp) {
				return errors.New(again.Output())
			}
			return nil
		})
		awaitSame(t, source, standby)
		awaitReply(t, owner.Server, "not found", "FCALL_RO", "early", "0")
	})
}

func TestEachChangeArrivesOnceThroughFaultsOnBothSides(t *testing.T) {
	t.Parallel()
	source, standby := cluster(t, 2, 1), cluster(t, 2, 1)
	first := follow(t, source, standby).Says(t, caughtUp)
	second := follow(t, source, standby).Says(t, "Waiting for the other")
	ledger, err := traffic.StartLedgerIn(2, source.Addrs(), "b", wire.DefaultTimeout)
	rig.Check(t, err)
	defer ledger.Stop()
	bank := traffic.StartBank(proxyOf(t, source).Addr(), "bank", wire.DefaultTimeout, wire.DefaultTimeout, wire.DefaultTimeout)
	defer bank.Stop()
	slot := rig.Slot("b")
	shift := func(c *rig.Cluster) func() error {
		return func() error {
			from, _ := c.MustShard(t, "b")
			to, _ := c.MustShard(t, "a")
			return move.Move{Spelling: move.Valkey, Source: from, Target: to, First: slot - 500, Last: slot + 500}.Run()
		}
	}
	crash := func(c *rig.Cluster, key string) func() error {
		return func() error {
			master, _ := c.MustShard(t, key)
			return errors.Join(master.Restart(), c.Settle())
		}
	}
	for _, fault := range []func() error{
		func() error { first.Kill(); return nil },
		shift(source), shift(standby), crash(source, "b"), crash(standby, "b"), crash(standby, "shoal:standby"),
		func() error { second.Kill(); second = follow(t, source, standby); return nil },
	} {
		served := ledger.Served()
		proc.Eventually(t, "the source takes writes", func() error {
			if ledger.Served() < served+20 {
				return errors.New("too few")
			}
			return nil
		})
		rig.Check(t, fault())
	}
	ledger.Stop()
	bank.Stop()
	awaitSame(t, source, standby)
	// The one before it may have left it nothing to do, and it must have begun before it is stopped.
	proc.Eventually(t, "the last one follows", func() error {
		if said := second.Output(); !strings.Contains(said, caughtUp) && !strings.Contains(said, "Following the source") {
			return errors.New(said)
		}
		return nil
	})
	second.Stop(t, stopped)
}

func TestAClusterThatRestartsEmptyEmptiesNoOther(t *testing.T) {
	t.Parallel()
	forgetful := []string{"--appendonly", "no", "--save", ""}
	source, standby := cluster(t, 1, 0, forgetful...), cluster(t, 2, 0, forgetful...)
	origin := source.Nodes[0]
	run := follow(t, source, standby).Says(t, caughtUp)
	origin.Must(t, "SET", "a", strings.Repeat("x", 100_000))
	awaitSame(t, source, standby)
	run.Stop(t, stopped)
	origin.Must(t, "SET", "b", "1")
	run = follow(t, source, standby)
	awaitSame(t, source, standby)

	// That shard does not have the position.
	owner, _ := standby.MustShard(t, "a")
	if keeper, _ := standby.MustShard(t, "shoal:standby"); keeper == owner {
		owner = standby.Without(keeper)[0]
	}
	rig.Check(t, owner.Restart())
	run.Says(t, "Copying everything again").Says(t, caughtUp)
	awaitSame(t, source, standby)

	rig.Check(t, origin.Restart())
	run.Ends(t, false, "keeps what it has")
	// Nor does a copy that the standby begins for its own sake take the empty source.
	keeper, _ := standby.MustShard(t, "b")
	rig.Check(t, standby.Without(keeper)[0].Restart())
	standby.MustSettle(t)
	follow(t, source, standby).Says(t, "Copying everything again").Ends(t, false, "keeps what it has")
	awaitReply(t, keeper.Server, "1", "GET", "b")
	awaitReply(t, origin.Server, "OK", "SET", "new", "1")
	follow(t, source, standby, "--accept-loss").Says(t, caughtUp)
	awaitSame(t, source, standby)
}
