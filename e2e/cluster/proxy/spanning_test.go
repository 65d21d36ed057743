package proxy_test

import (
	"crypto/sha1"
	"fmt"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestAnyKeys(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{})
	proxy := startProxy(t, c)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *rig.Cluster, *proc.Server)
	}{
		{"transactions", anyCommandInATransaction}, {"watch", watchAnyKeys}, {"blocking", blockOnAnyKeys},
		{"digests", digestsHoldEverywhere}, {"links", linksToAHomeAreBounded},
	} {
		proxy.Must(t, "FLUSHALL")
		t.Run(test.name, func(t *testing.T) { test.run(t, c, proxy) })
	}
}

// transact runs commands between MULTI and EXEC.
func (s session) transact(want string, lines ...string) {
	s.t.Helper()
	s.expect("MULTI", "+OK")
	for _, line := range lines {
		s.expect(line, "+QUEUED")
	}
	s.expect("EXEC", want)
}

func digest(script string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(script))) }

func anyCommandInATransaction(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	s, other := connect(t, proxy), connect(t, proxy)
	s.transact(`*[+OK :3 *["a"] +OK :0 $nil +OK]`, "MSET a 1 b 2 c 3", "DBSIZE", "KEYS a", "FLUSHDB", "DBSIZE", "RANDOMKEY", "SET b 1")
	s.transact(`*[*["0" *["b"]] :1]`, "SCAN 0 COUNT 100000", "DEL b")
	s.transact(`*["default" :1 *["appendfsync" "everysec"] +OK :2 "me" *["master" :0 *[]]]`,
		"ACL WHOAMI", "INCR a", "CONFIG GET appendfsync", "CLIENT SETNAME me", "INCR a", "CLIENT GETNAME", "ROLE")
	const script = "return redis.call('incr', KEYS[1])"
	s.transact(`*["`+digest(script)+`" :3 :1]`, fmt.Sprintf("SCRIPT LOAD %q", script), "EVALSHA "+digest(script)+" 1 a", "EVALSHA "+digest(script)+" 1 b")

	// What the proxy runs of a transaction does not run if the rest does not.
	s.expect("WATCH a", "+OK")
	other.expect("DEL a", ":1")
	s.transact("*nil", "CLIENT SETNAME another", "INCR a")
	s.expect("CLIENT GETNAME", `"me"`)

	// Neither leaves a link to the home in another database.
	s.transact("*[+OK +OK]", "SELECT 1", "MSET a one b one")
	other.expect("MGET a b", `*[$nil "1"]`, `EVAL "redis.call('select', 1) return redis.call('mget', 'a', 'b')" 2 a b`, `*["one" "one"]`, "MGET a b", `*[$nil "1"]`)
}

func watchAnyKeys(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	s, other := connect(t, proxy), connect(t, proxy)
	for _, key := range rig.Tags {
		s.expect("WATCH a b", "+OK", "WATCH c", "+OK")
		other.expect("INCR "+key, ":1")
		s.transact("*nil", "INCR d")
	}
	s.expect("WATCH a", "+OK")
	s.transact("*[:2 :2 :1]", "INCR b", "INCR c", "INCR d")
}

func blockOnAnyKeys(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	home, _ := c.MustShard(t, "a")
	waiting, other := connect(t, proxy), connect(t, proxy)
	waiting.send("BRPOP a b c 0")
	home.AwaitInfo(t, "blocked_clients", "1")
	other.expect("RPUSH c x y", ":2", "BRPOP a b 0.01", "*nil")
	waiting.hear(`*["c" "y"]`)

	// One that has gone takes nothing.
	waiting.send("BLMOVE a b LEFT LEFT 0")
	home.AwaitInfo(t, "blocked_clients", "1")
	rig.Check(t, waiting.Close())
	home.AwaitInfo(t, "blocked_clients", "0")
	other.expect("RPUSH a z", ":1", "BLMOVE a c LEFT LEFT 0", `"z"`, "LRANGE c 0 -1", `*["z" "x"]`)
}

// digestsHoldEverywhere does as ioredis, which sends a script's text once on each connection.
func digestsHoldEverywhere(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	const script = "return(redis.call('incrby',KEYS[1],2))"
	s, name := connect(t, proxy), digest(script)
	s.pipe(fmt.Sprintf("EVAL %q 1 a", script), "EVALSHA "+name+" 1 b", "EVALSHA "+strings.ToUpper(name)+" 1 c")
	for range 3 {
		s.hear(":2")
	}
	s.expect("EVAL return(1) 1 a", ":1", "SCRIPT FLUSH", "+OK", "EVALSHA "+digest("return(1)")+" 1 b", "-NOSCRIPT...")
}

func linksToAHomeAreBounded(t *testing.T, c *rig.Cluster, _ *proc.Server) {
	proxy := startProxy(t, c, "--request-timeout", "1m")
	home, _ := c.MustShard(t, "a")
	home.Must(t, "CLIENT", "PAUSE", "60000", "WRITE")
	var clients []session
	for i := range 100 {
		clients = append(clients, connect(t, proxy))
		clients[i].pipe("PING", fmt.Sprintf("MSET {a}%d 1 {b}%d 1", i, i))
	}
	for _, s := range clients {
		s.hear("+PONG")
	}
	if links := info(t, proxy, "proxy_node_connections"); links > 80 {
		t.Errorf("%d requests have %d links", len(clients), links)
	}
	home.Must(t, "CLIENT", "UNPAUSE")
	for _, s := range clients {
		s.hear("+OK")
	}
}
