package spanning

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// tellers move money between accounts on all shards, with each master as a home.
type tellers struct {
	accounts  []string
	transfers atomic.Int64
	stop      func()
}

func startTellers(t *testing.T, c *rig.Cluster) *tellers {
	t.Helper()
	b, done := &tellers{}, make(chan struct{})
	for i := range 100 {
		b.accounts = append(b.accounts, "account:"+strconv.Itoa(i))
	}
	var running sync.WaitGroup
	for i := range 2 * len(c.Nodes) {
		conn, random := connect(t, c.Nodes[i/2], "SPAN"), rand.New(rand.NewPCG(2, uint64(i)))
		running.Go(func() {
			for b.transfer(conn, random) {
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	b.stop = sync.OnceFunc(func() {
		close(done)
		running.Wait()
	})
	t.Cleanup(b.stop)
	return b
}

// transfer reports whether the node can still be a home.
func (b *tellers) transfer(conn *wire.Conn, random *rand.Rand) bool {
	from, to, amount := b.accounts[random.IntN(len(b.accounts))], b.accounts[random.IntN(len(b.accounts))], strconv.Itoa(random.IntN(1e6))
	requests := [][]string{{"MULTI"}, {"DECRBY", from, amount}, {"INCRBY", to, amount}, {"EXEC"}}
	if random.IntN(50) == 0 { // This one takes whole shards.
		requests = [][]string{{"EVAL", "redis.call('dbsize') redis.call('decrby', ARGV[1], ARGV[3]) redis.call('incrby', ARGV[2], ARGV[3])", "0", from, to, amount}}
	}
	replies, err := conn.Pipeline(requests)
	if err != nil {
		return false
	}
	if err = replies[len(replies)-1].Err(); err == nil {
		b.transfers.Add(1)
	}
	return err == nil || from == to || !strings.HasPrefix(err.Error(), "CLUSTERDOWN")
}

func (b *tellers) goOn(t *testing.T) {
	t.Helper()
	goal := b.transfers.Load() + 50
	proc.Eventually(t, "transfers go on", func() error {
		if b.transfers.Load() < goal {
			return errors.New("too few so far")
		}
		return nil
	})
}

func (b *tellers) audit(t *testing.T, n *rig.Node) {
	t.Helper()
	reply, err := connect(t, n, "SPAN").Call(append([]string{"MGET"}, b.accounts...)...)
	if rig.Check(t, err); total(reply) != 0 || strings.Join(reply.Strings(), "") == "" {
		t.Fatalf("the accounts on %s hold %d: %s", n, total(reply), reply)
	}
}

func TestBackupsAndRemovalsLeaveNoTransferInPart(t *testing.T) {
	t.Parallel()
	c, target := rig.Run(t, rig.Options{}), rig.Run(t, rig.Options{Masters: 1}).Nodes[0]
	b, dir := startTellers(t, c), t.TempDir()
	for range 8 {
		b.goOn(t)
		proc.Operate(t, true, "Backed up", "backup", c.Nodes[0].Addr(), dir, "--replace", "--wait", "30s")
		proc.Operate(t, true, "Restored", "restore", dir, target.Addr(), "--replace")
		b.audit(t, target)
	}

	// A hold whose tool has died ends by itself, and is then known not to have lasted.
	token, _ := c.Nodes[0].Must(t, "CLUSTER", "HOLD-ATTEMPTS").Int()
	play(t, connect(t, c.Nodes[1], "SPAN"), "MSET a 1 b 1 c 1")
	b.goOn(t)
	play(t, c.Nodes[0].Connect(t), fmt.Sprintf("CLUSTER RELEASE-ATTEMPTS %d -> :0", token))

	proc.Operate(t, true, "can be stopped", "remove-node", c.Nodes[2].Addr())
	b.goOn(t)
	b.stop()
	b.audit(t, c.Nodes[0])
	info := c.Nodes[0].Must(t, "INFO", "cluster").Info()
	if info["shoal_cross_shard_commits"] == "0" || info["shoal_cross_shard_retries"] == "0" {
		t.Error("no commit or no retry is counted:", info)
	}
}

func TestKeysInDoubtAreNamedAndSettled(t *testing.T) {
	t.Parallel()
	// The home must not give up on the frozen shard before it is killed.
	c := rig.Run(t, rig.Options{Args: []string{"--cluster-node-timeout", "10000"}})
	home, _ := c.MustShard(t, "a")
	waiting, _ := c.MustShard(t, "b")
	frozen, _ := c.MustShard(t, "c")
	play(t, connect(t, home, "SPAN"), "MSET b old {b}2 old c old -> +OK")
	home.AwaitInfo(t, "shoal_cross_shard_kept_outcomes", "0")
	rig.Check(t, frozen.Freeze())
	// Each has slots of its own, or it would wait for the one before.
	keys := []string{"b", "f", "j"}
	for i, key := range keys {
		rig.Check(t, connect(t, home, "SPAN").Send("MSET", key, "new", []string{"c", "g", "k"}[i], "new"))
		waiting.AwaitInfo(t, "shoal_cross_shard_in_doubt", strconv.Itoa(i+1))
	}
	home.Kill()
	rig.Check(t, frozen.Thaw())

	address, named := waiting.Addr(), regexp.MustCompile("requests for 'b', 'f', 'j' have waited .* from "+home.Addr()+", which is down(?s:.*?)`shoal cluster (settle [^`]*--abort)`")
	var advice []string
	proc.Eventually(t, "status names the keys", func() error {
		out, _ := proc.Operator(t, "status", address).CombinedOutput()
		if advice = named.FindStringSubmatch(strings.Join(strings.Fields(string(out)), " ")); advice == nil {
			return errors.New(string(out))
		}
		return nil
	})
	conn := connect(t, waiting, "REFER")
	play(t, conn, "GET b -> -TRYAGAIN", `GET {b}2 -> "old"`, "CLUSTER HOLD-ATTEMPTS -> -TRYAGAIN", "CLUSTER SETTLE none ABORT -> -ERR No transaction")
	proc.Operate(t, true, "Settled", strings.Fields(advice[1])...)
	play(t, conn, `GET b -> "old"`, "GET f -> -TRYAGAIN")

	listed, _ := proc.Operator(t, "settle", address).CombinedOutput()
	second := regexp.MustCompile(`(?m)^(\S+), from .*\n(?:  .*\n)*?  on .*: 'f'`).FindSubmatch(listed)
	if second == nil {
		t.Fatalf("f is not listed:\n%s", listed)
	}
	proc.Operate(t, false, "--abort or --commit", "settle", address, string(second[1]))
	proc.Operate(t, true, "Would commit", "settle", address, string(second[1]), "--commit", "--dry-run")
	proc.Operate(t, true, "Settled", "settle", address, string(second[1]), "--commit")
	play(t, conn, `GET f -> "new"`)

	proc.Operate(t, true, "stay in doubt", "remove-node", home.ID, "--via", address, "--force")
	proc.Operate(t, false, "a shard that has left the cluster", "status", address)
	proc.Operate(t, true, "Settled", "settle", address, "--all", "--abort")
	play(t, conn, "GET j -> $nil")
	proc.Operate(t, true, "No transaction is in doubt", "settle", address)
}
