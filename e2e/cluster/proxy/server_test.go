package proxy_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// TestTheServer sends the commands that concern no key to a node's proxy-port.
func TestTheServer(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Replicas: 1, Args: []string{"--io-threads", "2"}, Prepare: (*proc.Server).EnableProxy})
	proxy := c.Nodes[4].Proxy()
	for _, test := range []struct {
		name string
		run  func(*testing.T, *rig.Cluster, *proc.Server)
	}{
		{"the list of refused commands", refusedCommandsAreListed}, {"INFO", sums}, {"CONFIG", settings}, {"ACL", rules}, {"reports", reports},
		{"CLIENT", otherClients}, {"modes", modes}, {"PAUSE", pausing}, {"WAIT", waiting}, {"MONITOR", monitoring},
		{"tracking", trackingModes}, {"tracking across shards", trackingAcross}, {"redirected tracking", trackingRedirected}, {"rueidis", rueidisCaches},
		{"broken links", brokenLinks}, {"failovers", gapsAtFailovers},
	} {
		proxy.Must(t, "FLUSHALL")
		t.Run(test.name, func(t *testing.T) { test.run(t, c, proxy) })
	}
}

func refusedCommandsAreListed(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	page, err := os.ReadFile("../../../docs/proxy.md")
	rig.Check(t, err)
	line := regexp.MustCompile(`These concern one node, and get an error: (.*)`).FindSubmatch(page)
	listed := regexp.MustCompile("[A-Z-]+").FindAllString(string(line[1]), -1)
	refused, s := map[string]bool{}, connect(t, proxy)
	for _, command := range c.Nodes[0].Must(t, "COMMAND").Elems {
		forms := command.Elems[9].Elems // its subcommands
		if len(forms) == 0 {
			forms = append(forms, command)
		}
		for _, form := range forms {
			args := strings.Split(strings.ToUpper(form.Elems[0].Text), "|")
			if slices.Contains([]string{"QUIT", "RESET", "EXEC", "DISCARD"}, args[0]) { // These would end the transaction.
				continue
			}
			for arity, _ := form.Elems[1].Int(); len(args) < int(max(arity, -arity)); {
				args = append(args, "1")
			}
			// Inside a transaction it is judged, and does not run.
			s.expect("MULTI", "+OK")
			reply := s.do(strings.Join(args, " "))
			if s.expect("DISCARD", "+OK"); reply.Err() != nil && !strings.Contains(reply.Text, "inside a transaction") {
				refused[args[0]] = true
			}
		}
	}
	if got := slices.Sorted(maps.Keys(refused)); !slices.Equal(got, listed) {
		t.Errorf("the proxy refuses %v, and the page lists %v", got, listed)
	}
}

func sums(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	s := connect(t, proxy)
	s.expect("CONFIG SET maxmemory 100mb", "+OK", "CONFIG RESETSTAT", "+OK")
	defer s.expect("CONFIG SET maxmemory 0", "+OK")
	for _, key := range rig.Tags {
		s.expect("SET "+key+" 1 EX 1000", "+OK", "STRLEN "+key, ":1")
	}
	// A node's counts follow its replies.
	proxy.AwaitInfo(t, "keyspace_hits", "3")
	for _, protocol := range []string{"2", "3"} {
		s.do("HELLO " + protocol)
		fields := s.do("INFO everything").Info()
		for name, want := range map[string]string{
			"maxmemory": strconv.Itoa(300 << 20), "maxmemory_human": "300.00M", "maxmemory_policy": "noeviction", "db0": "keys=3,expires=3,", "cmdstat_strlen": "calls=3,",
			"aof_enabled": "1", "rdb_last_bgsave_status": "ok", "loading": "0", "role": "master", "connected_slaves": "1", "cluster_enabled": "0",
			"redis_mode": "standalone", "tcp_port": strconv.Itoa(proxy.Port), "proxy_shards": "3", "proxy_shards_missing": "0",
		} {
			if got := fields[name]; got != want && (!strings.HasSuffix(want, ",") || !strings.HasPrefix(got, want)) {
				t.Errorf("%s is %q, want %s", name, got, want)
			}
		}
	}
	memory := proxy.Must(t, "INFO", "memory")
	if used, _ := strconv.Atoi(memory.Info()["used_memory"]); used < 2*info(t, c.Nodes[0].Server, "used_memory") || strings.Count(memory.Text, "# ") != 1 {
		t.Errorf("INFO memory gives %s", memory.Text)
	}
}

func settings(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	s := connect(t, proxy)
	s.expect("CONFIG SET slowlog-max-len 77", "+OK", "CONFIG GET slowlog-max-len", `*["slowlog-max-len" "77"]`,
		"CONFIG SET slowlog-max-len x", "-ERR CONFIG SET failed...", "CONFIG SET cluster-announce-ip 127.0.0.2", "-ERR CONFIG SET failed (possibly related to argument 'cluster-announce-ip') - it belongs to one node...",
		"CONFIG REWRITE", connect(t, c.Nodes[0].Server).do("CONFIG REWRITE").String())
	for _, n := range c.Nodes {
		connect(t, n.Server).expect("CONFIG GET slowlog-max-len", `*["slowlog-max-len" "77"]`)
	}
	// The port follows its node's settings.
	s.expect("CONFIG SET proto-max-bulk-len 1mb", "+OK")
	late := connect(t, proxy)
	rig.Check(t, late.SendRaw([]byte("*1\r\n$2000000\r\n")))
	late.hear("-ERR Protocol error...")
	s.expect("CONFIG SET proto-max-bulk-len 512mb", "+OK")
}

func rules(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	admin, app := connect(t, proxy), connect(t, proxy)
	admin.expect("ACL SETUSER app on >pw ~* +get +set +scan +script|load", "+OK", "ACL LOG RESET", "+OK", "SET a 1", "+OK")
	for _, n := range c.Nodes {
		connect(t, n.Server).expect("AUTH app pw", "+OK")
	}
	// These two check the slot map, and need no right to do that.
	app.expect("AUTH app pw", "+OK", "SCRIPT LOAD return", `"63143b6f8007b98c53ca2149822777b3566f9241"`)
	if keys := scanAll(app, "", func(int) {}); len(keys) != 1 {
		t.Errorf("SCAN gave %q", keys)
	}
	admin.expect("ACL LOG", "*[]")
	id := admin.do("CLIENT ID").Text
	for _, line := range []string{
		"CLIENT LIST", "CLIENT KILL ID " + id, "CLIENT KILL 127.0.0.1:1", "CLIENT UNBLOCK " + id, "CLIENT PAUSE 100000", "CLIENT UNPAUSE", "CLIENT NO-EVICT ON", "CLIENT NO-TOUCH ON",
		"CLIENT TRACKING ON", "CONFIG SET maxmemory 1", "ACL SETUSER app +@all", "SLOWLOG GET", "MONITOR", "WAIT 0 0", "SAVE",
	} {
		app.expect(line, "-NOPERM...")
	}
	if fields := app.do("INFO").Info(); fields["used_memory"] != "" || fields["loading"] != "0" || fields["proxy_shards_missing"] != "3" {
		t.Errorf("a user without +info got %v", fields)
	}
	if entries := admin.do("ACL LOG 2").Elems; len(entries) != 2 || strings.Count(admin.do("ACL LOG 100").String(), `"object" "info"`) != 3 {
		t.Errorf("ACL LOG gives %v", entries)
	}
	admin.expect("ACL DELUSER app", ":1", "ACL USERS", `*["default"]`)
}

func reports(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	s := connect(t, proxy)
	s.expect("CONFIG RESETSTAT", "+OK", "CONFIG SET commandlog-request-larger-than 1000", "+OK", "COMMANDLOG RESET large-request", "+OK")
	for i, key := range rig.Tags {
		s.expect("APPEND "+key+" "+strings.Repeat("x", 2000*(i+1)), ":"+strconv.Itoa(2000*(i+1)))
	}
	var keys []string
	for _, entry := range s.do("COMMANDLOG GET -1 large-request").Elems {
		keys = append(keys, entry.Elems[3].Strings()[1])
	}
	if keys = slices.Compact(slices.Sorted(slices.Values(keys))); len(keys) != 3 || len(s.do("COMMANDLOG GET 2 large-request").Elems) != 2 {
		t.Errorf("the log has the keys %q", keys)
	}
	s.expect("CONFIG SET commandlog-request-larger-than 1048576 latency-monitor-threshold 1 slowlog-log-slower-than 1000", "+OK", "SLOWLOG RESET", "+OK")
	for _, key := range rig.Tags {
		s.expect(`EVAL "local function now() local t = redis.call('time') return t[1] * 1e6 + t[2] end local start = now() while now() - start < 3000 do end" 1 `+key, "$nil")
	}
	s.expect("CONFIG SET latency-monitor-threshold 0 slowlog-log-slower-than 10000", "+OK", "TOPKEYS SCAN", "+OK")
	if n, _ := s.do("SLOWLOG LEN").Int(); n < 3 || strings.Count(s.do("SLOWLOG GET -1").String(), `"EVAL"`) != 3 {
		t.Errorf("the slow log has %d entries", n)
	}
	for _, protocol := range []string{"2", "3"} {
		s.do("HELLO " + protocol)
		for line, want := range map[string]string{
			"MEMORY STATS": `"keys.count" :3 `, "LATENCY LATEST": `*["command" :`, "LATENCY HISTORY command": "*[*[:", "LATENCY HISTOGRAM eval": `["calls" :3 `,
			"TOPKEYS MEMORY COUNT 1": `"scanned-keys" :3 "keys" *[`, "TOPKEYS HOT": "*[", "MEMORY DOCTOR": "# 127.0.0.1:", "LATENCY DOCTOR": "# 127.0.0.1:",
			"OBJECT ENCODING a": `"raw"`, "MEMORY USAGE a": ":", "CONFIG HELP": "CONFIG <subcommand>", "MODULE LIST": "*[]", "LASTSAVE": ":", "SLOWLOG GET x": "-ERR count should be",
		} {
			if got := s.do(line).String(); !strings.Contains(got, want) {
				t.Errorf("%s gives %.400s, want %s in it", line, got, want)
			}
		}
	}
	if largest := s.do("TOPKEYS MEMORY COUNT 1").Field("keys").Elems; len(largest) != 1 || largest[0].Field("key").Text != rig.Tags[2] {
		t.Errorf("the largest keys are %v", largest)
	}
}

func otherClients(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	admin := connect(t, proxy)
	// One worker is on the same port, and one on another node's.
	for i, worker := range []session{connect(t, proxy), connect(t, c.Nodes[0].Proxy())} {
		name, id := "worker"+strconv.Itoa(i), worker.do("CLIENT ID").Text
		worker.expect("CLIENT SETNAME "+name, "+OK", "SELECT 2", "+OK")
		admin.expect("CLIENT UNBLOCK "+id, ":0")
		for _, line := range []string{"BLPOP a 0", "BLPOP a b 0"} {
			worker.send(line)
			proxy.AwaitInfo(t, "blocked_clients", "1")
			listed := admin.do("CLIENT LIST NAME " + name).Text
			if !regexp.MustCompile(`^id=` + id + ` .* name=` + name + ` .* flags=b db=2 .* cmd=blpop user=default .*\n$`).MatchString(listed) {
				t.Errorf("CLIENT LIST gives %q", listed)
			}
			admin.expect("CLIENT UNBLOCK "+id+" ERROR", ":1")
			worker.hear("-UNBLOCKED...")
			proxy.AwaitInfo(t, "blocked_clients", "0")
		}
		admin.expect("CLIENT KILL ID "+id, ":1", "CLIENT LIST ID "+id, `""`)
		worker.hearClose()
	}
	admin.expect("CLIENT KILL 127.0.0.1:1", "-ERR No such client", "CLIENT KILL USER nobody", "-ERR No such user...", "CLIENT LIST TYPE", "-ERR syntax error",
		"CLIENT UNBLOCK 1 SOON", "-ERR CLIENT UNBLOCK reason...", "CLIENT KILL ID "+admin.do("CLIENT ID").Text+" SKIPME no", ":1")
	admin.hearClose()
}

func modes(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	s := connect(t, proxy)
	s.pipe("INCR a", "CLIENT REPLY SKIP", "INCR b", "INCR c", "CLIENT REPLY OFF", "MSET a 5 b 6", "NOSUCH", "PING", "CLIENT REPLY ON", "MGET a b")
	for _, want := range []string{":1", ":1", "+OK", `*["5" "6"]`} {
		s.hear(want)
	}
	s.expect("CLIENT NO-EVICT ON", "+OK", "CLIENT NO-TOUCH ON", "+OK", "CLIENT CAPA redirect", "+OK", "CLIENT NO-TOUCH maybe", "-ERR syntax error")
	if line := s.do("CLIENT INFO").Text; !strings.Contains(line, " flags=eT capa=r ") || !strings.Contains(line, " cmd=client|info ") {
		t.Errorf("CLIENT INFO gives %s", line)
	}
	s.expect("CONFIG SET maxmemory-policy allkeys-lfu lfu-log-factor 0 lfu-decay-time 0", "+OK", "SET n 1", "+OK")
	defer s.expect("CONFIG SET maxmemory-policy noeviction", "+OK")
	before, _ := s.do("OBJECT FREQ n").Int()
	s.expect("GET n", `"1"`, "MGET n a b", `*["1" "5" "6"]`, "OBJECT FREQ n", ":"+strconv.Itoa(int(before)), "RESET", "+RESET", "GET n", `"1"`, "OBJECT FREQ n", ":"+strconv.Itoa(int(before)+1))
}

func pausing(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	admin, far := connect(t, proxy), c.Nodes[0].Proxy()
	writer, reader := connect(t, far), connect(t, far)
	id := writer.do("CLIENT ID").Text
	admin.expect("CLIENT PAUSE 600000 WRITE", "+OK")
	writer.send("INCR a")
	proc.Eventually(t, "the write to wait", func() error { return expectIn(admin.do("CLIENT LIST ID "+id).Text, " flags=b ") })
	reader.expect("GET a", "$nil")
	c.Nodes[1].AwaitInfo(t, "paused_actions", "write")
	admin.expect("CLIENT PAUSE 600000", "+OK")
	reader.send("GET b")
	connect(t, proxy).expect("CLIENT UNPAUSE", "+OK")
	writer.hear(":1")
	reader.hear("$nil")
	admin.expect("CLIENT PAUSE 20", "+OK", "INCR a", ":2", "CLIENT PAUSE x", "-ERR timeout is not an integer...")
}

func waiting(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	s := connect(t, proxy)
	s.expect("WAIT 1 0", ":1", "MSET a 1 b 2", "+OK", "WAIT 1 0", ":1", "WAIT 2 10", ":...", "WAITAOF 1 1 0", "*[:1 :1]", "WAIT 1 -1", "-ERR timeout is negative",
		"MULTI", "+OK", "WAIT 2 0", "+QUEUED", "EXEC", "*[:...")

	// Only the shards that a client has written to count.
	_, replica := c.MustShard(t, "a")
	replica.Must(t, "CONFIG", "SET", "appendonly", "no")
	defer replica.Must(t, "CONFIG", "SET", "appendonly", "yes")
	other := connect(t, proxy)
	other.expect("SET b 3", "+OK", "WAITAOF 1 1 0", "*[:1 :1]", "SET a 3", "+OK")
	if counts := other.do("WAITAOF 0 1 20").Elems; counts[1].Text != "0" {
		t.Errorf("WAITAOF counts %v for a replica with no file", counts)
	}
}

func monitoring(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	s := connect(t, proxy)
	s.expect("MONITOR", "+OK")
	for _, key := range rig.Tags {
		// A node shows commands from its next round on.
		proxy.Must(t, "GET", key)
		proxy.Must(t, "STRLEN", key)
		for !strings.HasSuffix(s.next().Text, `"STRLEN" "`+key+`"`) {
			continue
		}
	}
}

func TestANodesProxyHasItsGuards(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 2, Secured: true, Prepare: (*proc.Server).EnableProxy})
	node := c.Nodes[0]
	proxy := node.Proxy()
	s := connect(t, proxy)
	s.expect("MSET a 1 b 2", "+OK", "ACL WHOAMI", `"`+rig.User+`"`, "RESET", "+RESET", "GET a", "-NOAUTH...", "AUTH "+rig.User+" wrong", "-WRONGPASS...",
		"AUTH "+rig.User+" "+rig.Password, "+OK")

	// Its clients count towards the node's maxclients.
	node.Must(t, "CONFIG", "SET", "maxclients", "30")
	for admitted := 0; ; admitted++ {
		conn, err := proxy.Dial()
		if err != nil {
			break
		}
		defer conn.Close()
		if admitted == 30 {
			t.Fatal("the port takes more clients than the node")
		}
	}
	s.expect("MGET a b", `*["1" "2"]`)

	// A command for every node names those that it missed.
	rig.Check(t, c.Nodes[1].Terminate())
	s.expect("CONFIG RESETSTAT", "-ERR the command took effect on 1 of 2 nodes; send it again once these can take it: "+c.Nodes[1].Addr()+"...")
	if missing := s.do("INFO").Info()["proxy_shards_missing"]; missing != "1" {
		t.Errorf("INFO misses %s shards", missing)
	}
	rig.Check(t, node.Terminate())
	s.hearClose()
}

func TestAProxyPortNeedsACluster(t *testing.T) {
	t.Parallel()
	s := proc.Prepare(t, proc.Options{})
	rig.Check(t, s.EnableProxy())
	if s.Restart() == nil || !strings.Contains(s.Log(), "proxy-port needs cluster-enabled") {
		t.Errorf("the log has %s", s.Log())
	}
}

func expectIn(text, part string) error {
	if !strings.Contains(text, part) {
		return fmt.Errorf("%q lacks %q", text, part)
	}
	return nil
}
