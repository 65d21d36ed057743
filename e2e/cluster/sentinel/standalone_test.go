package sentinel_test

import (
	"fmt"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// acrossSlots never uses two keys of one slot together.
const acrossSlots = `MSET a 1 b 2 c 3
MGET a b c
RENAME c d
COPY d e
DEL e nothing
SADD s1 x y
SADD s2 y z
SINTERSTORE s3 s1 s2
RPUSH list b a d
SORT list BY * GET * STORE sorted
LRANGE sorted 0 -1
BLMOVE list other LEFT LEFT 0
BLPOP nothing list 0
WATCH a s1
MULTI
INCR a
INCR b
EVAL "return redis.call('INCR', 'undeclared')" 0
EXEC
EVAL "redis.call('SET', KEYS[1], 'x') return redis.call('MGET', KEYS[2], 'b', 'd')" 2 e a
EVAL "for i = 1, 200 do redis.call('SET', 'k' .. i, i) end return redis.call('DBSIZE')" 0
EVAL "#!lua flags=no-cluster\nreturn 1" 0
SWAPDB 0 0
SELECT 0
SPUBLISH news 1
DBSIZE`

func TestClientsSeeAStandaloneServer(t *testing.T) {
	g := startGroup(t, "--appendonly", "yes")
	master := g.master(t)
	ours, theirs := master.Connect(t), proc.Run(t, proc.Options{}).Connect(t)
	for line := range strings.Lines(acrossSlots) {
		args, err := wire.Split(strings.TrimSpace(line))
		rig.Check(t, err)
		want, err := theirs.Call(args...)
		rig.Check(t, err)
		expect(t, ours, strings.TrimSpace(line), want.String())
	}
	expect(t, ours, "INFO cluster", "cluster_enabled:0")
	expect(t, ours, "INFO server", "redis_mode:standalone")
	expect(t, ours, "HELLO", "standalone")
	expect(t, master.Connect(t), "SSUBSCRIBE a b", "ssubscribe")
	expect(t, ours, "CLUSTER DELSLOTS 7", "one shard")

	blocked := master.Connect(t)
	rig.Check(t, blocked.Send("BLPOP", "q1", "q2", "0"))
	proc.Eventually(t, "a client is blocked", func() error {
		return (&rig.Node{Server: master.Server}).Expect("blocked_clients", "1", "INFO", "clients")
	})
	expect(t, ours, "RPUSH q2 job", "1")
	if reply, err := blocked.Receive(); err != nil || fmt.Sprint(reply.Strings()) != "[q2 job]" {
		t.Errorf("BLPOP: %v, %v", reply, err)
	}

	expect(t, ours, "WAIT 2 0", ":2") // A write is acknowledged before the replicas have applied it.
	const read = "MGET a b undeclared k200"
	written := master.Must(t, strings.Fields(read)...).String()
	replica := g.without(master)[0].Connect(t)
	for _, write := range []string{"SET a 1", "MSET a 1 b 2", "FLUSHALL", `EVAL "redis.call('GET', 'b') redis.call('SET', 'a', 1)" 0`, `EVAL "redis.call('SET', 'a', 1)" 0`} {
		expect(t, replica, write, "READONLY")
	}
	expect(t, replica, read, written)
	expect(t, replica, "ROLE", "slave")

	for _, m := range g {
		m.Kill()
	}
	for _, m := range g {
		rig.Check(t, m.Restart())
	}
	expect(t, g.master(t).Connect(t), read, written)
}

func TestADeposedMasterSendsItsClientsAway(t *testing.T) {
	g := startGroup(t)
	old := g.master(t)
	idle, listening := old.Connect(t), old.Connect(t)
	expect(t, idle, "SET a 1", "OK")
	expect(t, listening, "SUBSCRIBE news", "subscribe")
	// Operators are spared at first, but must not read from a replica unawares.
	reader, writer := old.Connect(t), old.Connect(t)
	for _, conn := range []*wire.Conn{reader, writer} {
		expect(t, conn, "CLUSTER KEYSLOT a", "15495")
	}
	expect(t, dial(t, old.sentinel), "SENTINEL FAILOVER "+name, "OK")
	if g.master(t) == old {
		t.Fatal("the master has not changed")
	}
	expect(t, reader, "GET a", "MASTERDOWN")
	expect(t, writer, "SET a 2", "READONLY")
	for _, conn := range []*wire.Conn{idle, listening, reader, writer} {
		expectClosed(t, conn)
	}
	expect(t, old.Connect(t), "GET a", "1")
}
