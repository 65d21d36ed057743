package moves

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

var databases = []string{"0", "3", "15"}

func in(db string, commands ...[]string) [][]string {
	return append([][]string{{"SELECT", db}}, commands...)
}

// digestsOf returns the digest of each key with a tag, under its database and name.
func digestsOf(t *testing.T, n *rig.Node, tag string) string {
	t.Helper()
	digests := map[string]string{}
	for _, db := range databases {
		for _, key := range mustPipeline(t, n.Server, in(db, []string{"KEYS", "{" + tag + "}*"}))[1].Strings() {
			digests[db+" "+key] = mustPipeline(t, n.Server, in(db, []string{"DEBUG", "DIGEST-VALUE", key}))[1].String()
		}
	}
	return fmt.Sprint(digests)
}

func TestASlotMovesWithAllItsDatabases(t *testing.T) {
	c := start(t, twoShards("--appendonly", "yes"))
	j := newJob(t, c, move.Valkey)
	for i, db := range databases {
		mustPipeline(t, j.Source.Server, in(db, append(spell(t, "{c}", creations), large("{c}", 3000+i)...)...))
	}
	// The log is in database 15 at the cut, so the first of these follow no SELECT.
	j.startCrawling().Kill()
	for _, db := range []string{"15", "0", "3"} {
		mustPipeline(t, j.Source.Server, in(db, spell(t, "{c}", changes[:8])...))
	}
	mustPipeline(t, j.Source.Server, spell(t, "{c}", []string{
		"MULTI", "INCR @both", "SELECT 3", "INCRBY @both 3", "COPY @bigzset @copy DB 15", "EXEC", "SET @moved 1", "MOVE @moved 0",
	}))
	want := digestsOf(t, j.Source, movingTag)
	j.limit(0)
	proc.Eventually(t, "the slots have moved", j.Done)
	c.MustSettle(t)
	rig.Check(t, expect("after the move, the keys", digestsOf(t, j.Target, movingTag), want))
	_, replica := c.MustShard(t, movingTag)
	rig.Check(t, c.Promote(replica))
	rig.Check(t, expect("on the target's replica, the keys", digestsOf(t, replica, movingTag), want))
}

func TestTheStockToolsLeaveNoDatabaseBehind(t *testing.T) {
	c := start(t, twoShards())
	tag := "0"
	for i := 0; rig.Slot(tag) > 1; i++ {
		tag = strconv.Itoa(i)
	}
	source, _ := c.MustShard(t, tag)
	target, _ := c.MustShard(t, "a")
	for _, db := range databases {
		mustPipeline(t, source.Server, in(db, []string{"SET", "{" + tag + "}small", db}, []string{"SETRANGE", "{" + tag + "}large", "3000000", db}))
	}
	want := digestsOf(t, source, tag)
	cli := func(name string, args ...string) (string, error) {
		out, err := exec.CommandContext(t.Context(), proc.Tool(t, name), append([]string{"--cluster-yes", "--cluster"}, args...)...).CombinedOutput()
		return string(out), err
	}
	reshard := func(name string, from, to *rig.Node) (string, error) {
		return cli(name, "reshard", from.Addr(), "--cluster-from", from.ID, "--cluster-to", to.ID, "--cluster-slots", "2")
	}
	wantOwner := func(owner *rig.Node, out string, err error) {
		t.Helper()
		c.MustSettle(t)
		if now, _ := c.MustShard(t, tag); err != nil || now != owner {
			t.Fatalf("%s has the slot after %v:\n%s", now, err, out)
		}
		rig.Check(t, expect("the keys", digestsOf(t, owner, tag), want))
	}
	out, err := reshard("valkey-cli", source, target)
	wantOwner(target, out, err)

	if out, err = reshard("redis-cli", target, source); err == nil || !strings.Contains(out, "redis-cli moves only database 0") {
		t.Fatalf("redis-cli ended with %v:\n%s", err, out)
	}
	out, err = cli("valkey-cli", "fix", target.Addr())
	owner, _ := c.MustShard(t, tag)
	wantOwner(owner, out, err)
}
