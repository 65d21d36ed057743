package proxy_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func connectTo(t *testing.T, server *proc.Server, db int) session {
	t.Helper()
	s := connect(t, server)
	s.expect("SELECT "+strconv.Itoa(db), "+OK")
	return s
}

func TestDatabases(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{})
	proxy := startProxy(t, c, "--cache-size", "1mb")
	for _, test := range []struct {
		name string
		run  func(*testing.T, *rig.Cluster, *proc.Server)
	}{
		{"keyspace", databaseKeyspace}, {"sharing", databaseSharing}, {"watch", databaseWatch}, {"blocking", databaseBlocking},
		{"cache", databaseCache}, {"users", databaseUsers}, {"redirects", databaseRedirects},
	} {
		proxy.Must(t, "FLUSHALL")
		t.Run(test.name, func(t *testing.T) { test.run(t, c, proxy) })
	}
}

func databaseKeyspace(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	zero, s := connect(t, proxy), connectTo(t, proxy, 3)
	zero.expect("SET zero 0", "+OK")
	s.expect("RANDOMKEY", "$nil", "MSET a 1 b 2 c 3", "+OK", "DBSIZE", ":3", "SELECT 16", "-ERR DB index is out of range")
	listed, want := slices.Sorted(slices.Values(s.do("KEYS *").Strings())), []string{"a", "b", "c"}
	if scanned := scanAll(s, "", func(int) {}); !slices.Equal(listed, want) || !slices.Equal(scanned, want) {
		t.Errorf("KEYS gave %q and SCAN %q", listed, scanned)
	}
	if line := s.do("CLIENT INFO").Text; !strings.Contains(line, " db=3 ") {
		t.Errorf("CLIENT INFO gives %s", line)
	}
	s.expect("MOVE a 0", ":1", "COPY b b DB 0", ":1", "SWAPDB 0 3", "+OK", "DBSIZE", ":3", "SWAPDB 0 3", "+OK", "FLUSHDB", "+OK", "DBSIZE", ":0")
	zero.expect("MGET zero a b c", `*["0" "1" "2" $nil]`)
	s.expect("HELLO 3", `%["server"...`, "EXISTS zero", ":0", "RESET", "+RESET", "EXISTS zero", ":1")
}

// databaseSharing has clients keep changing databases in every way, while they share links and one key.
func databaseSharing(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	const databases = 4
	for db := range databases {
		connectTo(t, proxy, db).expect(fmt.Sprint("SET here ", db), "+OK")
	}
	var clients errgroup.Group
	for id := range 8 {
		clients.Go(func() error {
			commands, want := [][]string{{"PING"}}, []string{""}
			add := func(line, reply string) { commands, want = append(commands, strings.Fields(line)), append(want, reply) }
			for round := range 40 {
				db, next := strconv.Itoa((id+round)%databases), strconv.Itoa((id+2*round+1)%databases)
				add("SELECT "+db, "+OK")
				add("EVAL redis.call('select',ARGV[1])return(redis.call('get',KEYS[1])) 1 here "+next, strconv.Quote(next))
				add("GET here", strconv.Quote(db))
				add("MULTI", "+OK")
				for _, line := range []string{"GET here", "SELECT " + next, "SELECT 99", "GET here"} {
					add(line, "+QUEUED")
				}
				add("EXEC", fmt.Sprintf("*[%q +OK -ERR DB index is out of range %q]", db, next))
				add("GET here", strconv.Quote(next))
			}
			return converse(proxy, commands, want, false)
		})
	}
	rig.Check(t, clients.Wait())
}

func databaseWatch(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	s, one, two := connectTo(t, proxy, 1), connectTo(t, proxy, 1), connectTo(t, proxy, 2)
	s.expect("WATCH a", "+OK", "SELECT 2", "+OK")
	two.expect("SET a 20", "+OK")
	s.expect("MULTI", "+OK", "INCR a", "+QUEUED", "EXEC", "*[:21]")
	// The link that watched is now one of database 2.
	one.expect("WATCH a", "+OK", "MULTI", "+OK", "INCR a", "+QUEUED", "EXEC", "*[:1]")
	for _, writer := range []session{one, two} {
		s.expect("SELECT 1", "+OK", "WATCH a", "+OK", "SELECT 2", "+OK", "WATCH a", "+OK")
		writer.do("INCR a")
		s.expect("MULTI", "+OK", "SELECT 0", "+QUEUED", "EXEC", "*nil", "EXISTS a", ":1")
	}
	s.expect("WATCH a", "+OK", "MULTI", "+OK", "SELECT 1", "+QUEUED", "EXEC", "*[+OK]", "GET a", `"2"`, "WATCH a", "+OK")
	master, _ := c.MustShard(t, "a")
	master.Must(t, "CLIENT", "KILL", "TYPE", "normal")
	s.expect("SELECT 2", "+OK", "GET a", `"22"`, "MULTI", "+OK", "INCR a", "+QUEUED", "EXEC", "*nil")
	one.expect("GET a", `"2"`)
}

func databaseBlocking(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	master, _ := c.MustShard(t, "a")
	waiting, zero := connectTo(t, proxy, 5), connect(t, proxy)
	zero.expect("BLPOP a 0.001", "*nil")
	waiting.send("BLPOP a 0")
	awaitInfo(t, master.Server, "blocked_clients", 1)
	zero.expect("RPUSH a x y", ":2", "BLPOP a 0", `*["a" "x"]`, "MOVE a 5", ":1")
	waiting.hear(`*["a" "y"]`)
}

func databaseCache(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	zero, one := connect(t, proxy), connectTo(t, proxy, 1)
	zero.expect("SET hot 0", "+OK")
	one.expect("SET hot 1", "+OK")
	for before := info(t, proxy, "proxy_cache_hits_total"); info(t, proxy, "proxy_cache_hits_total") < before+20; {
		for range 10 {
			zero.expect("GET hot", `"0"`)
			one.expect("GET hot", `"1"`)
		}
	}
	zero.expect("COPY hot hot DB 1 REPLACE", ":1")
	one.expect("GET hot", `"0"`, "FLUSHDB", "+OK", "GET hot", "$nil")
}

func databaseUsers(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	const denied = "-NOPERM No permissions to access database"
	for _, n := range c.Nodes {
		n.Must(t, "ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all", "db=1")
	}
	s := connectTo(t, proxy, 2)
	s.expect("SET a 2", "+OK", "AUTH app secret", "+OK", "SET a 0", denied, "SELECT 0", denied, "SELECT 1", "+OK", "INCR a", ":1",
		"MOVE a 3", denied, "SELECT 2", denied, "MULTI", "+OK", "SELECT 2", "+QUEUED", "EXEC", "-EXECABORT...", "INCR a", ":2")
	connectTo(t, proxy, 2).expect("GET a", `"2"`, "SELECT 0", "+OK", "DBSIZE", ":0")
}

func databaseRedirects(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	source, _ := c.MustShard(t, "a")
	target, slot := c.Without(source)[0], strconv.Itoa(rig.Slot("a"))
	id := func(n *rig.Node) string { return n.Must(t, "CLUSTER", "MYID").Text }
	s := connectTo(t, proxy, 7)
	s.expect("SET {a}staying 1", "+OK")
	target.Must(t, "CLUSTER", "SETSLOT", slot, "IMPORTING", id(source))
	source.Must(t, "CLUSTER", "SETSLOT", slot, "MIGRATING", id(target))
	// The source must look for a queued command's key in the database where that will run.
	connect(t, proxy).expect("MULTI", "+OK", "SELECT 7", "+QUEUED", "SELECT 99", "+QUEUED", "SELECT 01", "+QUEUED", "GETDEL {a}staying", "+QUEUED",
		"EXEC", `*[+OK -ERR DB index is out of range -ERR value is not an integer or out of range "1"]`)
	s.expect("INCR a", ":1", "MULTI", "+OK", "INCR a", "+QUEUED", "EXEC", "*[:2]")
	awaitInfo(t, proxy, "proxy_asked_total", 2)
	target.Must(t, "CLUSTER", "SETSLOT", slot, "NODE", id(target))
	s.expect("INCR a", ":3")
	c.MustSettle(t)
	connectTo(t, target.Server, 7).expect("GET a", `"3"`, "SELECT 0", "+OK", "DBSIZE", ":0")
}

func TestDatabasesOfOneShard(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1, Replicas: 2})
	proxy := startProxy(t, c, "--read-from-replicas")
	s := connectTo(t, proxy, 1)
	s.expect("SET k one", "+OK", "SELECT 2", "+OK", "SET k two", "+OK", "SWAPDB 1 2", "+OK")
	s.eventually("GET k", `"one"`)
	replicaHits := func() int {
		return info(t, c.Nodes[1].Server, "keyspace_hits") + info(t, c.Nodes[2].Server, "keyspace_hits")
	}
	for before := replicaHits(); replicaHits() == before; {
		s.eventually("GET k", `"one"`)
	}
	rig.Check(t, c.Promote(c.Nodes[1]))
	s.expect("APPEND k !", ":4", "SELECT 1", "+OK", "GETDEL k", `"two"`)
}
