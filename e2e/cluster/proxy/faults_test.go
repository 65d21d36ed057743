package proxy_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// listener hears one ordinary and one shard channel, and is blocked on a list.
type listener struct{ subscriber, blocked, publisher session }

func listen(t *testing.T, proxy *proc.Server, owner *rig.Node, tag string) listener {
	l := listener{connect(t, proxy), connect(t, proxy), connect(t, proxy)}
	l.subscriber.expect("SUBSCRIBE news", `*["subscribe" "news" :1]`, "SSUBSCRIBE "+tag, `*["ssubscribe" "`+tag+`" :1]`)
	l.blocked.send("BLPOP {" + tag + "}queue 0")
	awaitInfo(t, owner.Server, "blocked_clients", 1)
	return l
}

func TestFailover(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Replicas: 1, Brisk: true})
	proxy := startProxy(t, c, "--io-threads", "2")
	fill(t, proxy, 300)

	// In RESP3 a subscriber may block. This one's shard stays as it is.
	both := connect(t, proxy)
	both.do("HELLO 3")
	both.expect("SSUBSCRIBE c", `>["ssubscribe" "c" :1]`)
	both.send("BLPOP {c}queue 0")

	// A handover loses no connection, so no client but a subscriber sees an error.
	master, replica := c.MustShard(t, "b")
	w, l := startWriters(t, proxy, "handover"), listen(t, proxy, master, "b")
	scanned := scanAll(connect(t, proxy), " MATCH key:* COUNT 5", func(page int) {
		if page == 3 {
			rig.Check(t, c.Promote(replica))
		}
	})
	if n := len(slices.Compact(scanned)); n != 300 {
		t.Errorf("a scan across a failover gave %d of 300 keys", n)
	}
	w.audit(false)
	l.subscriber.hearClose()
	proxy.Must(t, "RPUSH", "{b}queue", "x")
	l.blocked.hear(`*["{b}queue" "x"]`)
	c.MustSettle(t)

	master, _ = c.MustShard(t, "b")
	w, l = startWriters(t, proxy, "kill"), listen(t, proxy, master, "b")
	// A pop that the dead master had may have happened. What only reads, or has another home, waits on.
	streaming, across := connect(t, proxy), connect(t, proxy)
	streaming.send("XREAD BLOCK 0 STREAMS {b}stream 0")
	across.send("BRPOP {a}jobs {b}jobs 0")
	home, _ := c.MustShard(t, "a")
	home.AwaitInfo(t, "blocked_clients", "1")
	master.AwaitInfo(t, "blocked_clients", "2")
	master.Kill()
	w.audit(true)
	l.publisher.expect("XADD {b}stream 1-1 f v", `"1-1"`, "LPUSH {b}jobs x", ":1")
	streaming.hear(`*[*["{b}stream" *[*["1-1" *["f" "v"]]]]]`)
	across.hear(`*["{b}jobs" "x"]`)
	l.subscriber.hearClose()
	l.blocked.hearClose()
	l.publisher.expect("SPUBLISH c 1", ":1")
	both.hear(`>["smessage" "c" "1"]`)
	proxy.Must(t, "RPUSH", "{c}queue", "x")
	both.hear(`*["{c}queue" "x"]`)

	// What a frozen master has not answered is repeated only if it is a read.
	master, _ = c.MustShard(t, "a")
	writer, reader := connect(t, proxy), connect(t, proxy)
	writer.expect("INCR a", ":1")
	reader.expect("GET a", `"1"`)
	rig.Check(t, master.Freeze())
	writer.pipe("INCR {c}before", "INCR a", "INCR {c}after")
	reader.send("GET a")
	writer.hear(":1")
	writer.hearClose()
	reader.hear(`"1"`)
	reader.expect("INCR a", ":2", "EXISTS {c}after", ":0")
}

func TestReshard(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{})
	proxy := startProxy(t, c, "--io-threads", "2")
	fill(t, proxy, 2000)
	w, l := startWriters(t, proxy, "reshard"), listen(t, proxy, c.Nodes[0], "b")

	// Whole slots move from ahead of a scan's cursor to a node that it has passed, and back.
	moves := []move.Move{
		{Source: c.Nodes[2], Target: c.Nodes[0], First: 15000, Last: 15999},
		{Source: c.Nodes[0], Target: c.Nodes[2], First: 100, Last: 3999},
		{Source: c.Nodes[1], Target: c.Nodes[0], First: 7000, Last: 7999},
	}
	scanned := scanAll(connect(t, proxy), " MATCH key:* COUNT 40", func(page int) {
		if page%3 == 2 && len(moves) > 0 {
			moves[0].Spelling = move.Valkey
			rig.Check(t, moves[0].Run())
			moves = moves[1:]
		}
	})
	if n := len(slices.Compact(scanned)); n != 2000 || len(moves) > 0 {
		t.Errorf("a scan gave %d of 2000 keys, with %d moves to go", n, len(moves))
	}
	w.progress()
	l.subscriber.hearClose()
	proxy.Must(t, "RPUSH", "{b}queue", "x")
	l.blocked.hear(`*["{b}queue" "x"]`)

	// One slot moves key by key, with writes in between.
	source, target, slot := c.Nodes[0], c.Nodes[1], strconv.Itoa(rig.Slot("a"))
	s, straddling := connect(t, proxy), connect(t, proxy)
	s.expect("MSET {a}1 1 {a}2 2", "+OK")
	target.Must(t, "CLUSTER", "SETSLOT", slot, "IMPORTING", source.ID)
	source.Must(t, "CLUSTER", "SETSLOT", slot, "MIGRATING", target.ID)
	migrate := func(key string) { source.Must(t, "MIGRATE", target.Host, strconv.Itoa(target.Port), key, "0", "10000") }
	migrate("{a}1")
	connect(t, target.Server).expect(`EVAL "redis.call('asking')" 0`, "$nil", "GET {a}1", "-MOVED...")
	straddling.send("MGET {a}1 {a}2")
	s.expect("WATCH {a}1", "+OK", "GET {a}1", `"1"`, "UNWATCH", "+OK", `EVAL "return redis.call('get', KEYS[1])" 1 {a}1`, `"1"`)
	for _, key := range source.Must(t, "CLUSTER", "GETKEYSINSLOT", slot, "100").Strings() {
		migrate(key)
	}
	straddling.hear(`*["1" "2"]`)
	w.progress()
	target.Must(t, "CLUSTER", "SETSLOT", slot, "NODE", target.ID)
	w.audit(false)
	if moved, asked := info(t, proxy, "proxy_moved_total"), info(t, proxy, "proxy_asked_total"); moved == 0 || asked == 0 {
		t.Errorf("the proxy followed %d MOVED and %d ASK", moved, asked)
	}
}

func TestDeadShard(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Args: []string{"--cluster-require-full-coverage", "no"}})
	patient, hasty := startProxy(t, c, "--request-timeout", "1m", "--loose-order"), startProxy(t, c, "--request-timeout", "2s")
	loose := startProxy(t, c, "--request-timeout", "2s", "--loose-order")
	dead, _ := c.MustShard(t, "a")
	dead.Kill()

	waiting, other := connect(t, patient), connect(t, patient)
	waiting.send("INCR a")
	waiting.send("INCR b")
	waiting.send("INCR a")
	awaitInfo(t, patient, "proxy_held_requests", 2)
	for i := range 20 {
		other.expect("INCR c", fmt.Sprint(":", i+1))
	}
	s := connect(t, hasty)
	s.expect("INCR a", "-TRYAGAIN The cluster did not take the command in 2s, so it had no effect: nothing listens at "+dead.Addr()+"...")
	s.eventually("GET c", `"20"`)
	s.expect("MGET a c", "-TRYAGAIN...", "MSET {a}x 1 {c}x 1", "-TRYAGAIN...", "EXISTS {c}x", ":0")
	connect(t, loose).expect("MSET {a}x 1 {c}x 1", "-ERR the command took effect on some shards only: TRYAGAIN...")

	rig.Check(t, dead.Restart())
	waiting.hear(":1")
	waiting.hear(":1")
	waiting.hear(":2")
	s.eventually("GET a", `"2"`)
}

func TestADeadFirstShard(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Args: []string{"--cluster-require-full-coverage", "no", "--user", "app", "on", ">pw", "~*", "+@all"}})
	proxy := startProxy(t, c, "--request-timeout", "1m", "--loose-order", "--client-output-buffer-limit", "normal 4mb 0 0")
	proxy.Must(t, "SET", "a", strings.Repeat("x", 1<<20))
	c.Nodes[0].Kill()

	// What any master can answer is not left waiting for this one.
	connect(t, proxy).expect("AUTH app pw", "+OK", "ACL WHOAMI", `"app"`)

	// Replies that wait for their turn count as unread.
	s := connect(t, proxy)
	rig.Check(t, s.SendRaw([]byte("GET b\r\n"+strings.Repeat("GET a\r\n", 10))))
	awaitInfo(t, proxy, "proxy_client_overflows_total", 1)
}

func TestCommandsForAllShardsFindANewOne(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1})
	added := c.MustAdd(t, 1)[0]
	rig.Check(t, added.Meet(c.Nodes[0]))
	c.MustSettle(t)
	counting, flushing := connect(t, startProxy(t, c)), connect(t, startProxy(t, c))
	counting.expect("MSET a 1 b 2", "+OK")
	slot := rig.Slot("a")
	rig.Check(t, move.Move{Source: c.Nodes[0], Target: added, First: slot, Last: slot, Spelling: move.Valkey}.Run())
	counting.expect("DBSIZE", ":2")
	flushing.expect("FLUSHALL", "+OK", "EXISTS a b", ":0")
}
