package proxy_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

func TestCommands(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{})
	plain, caching := startProxy(t, c), startProxy(t, c, "--cache-size", "1mb")
	standalone := proc.Run(t, proc.Options{})
	for _, protocol := range []string{"2", "3"} {
		t.Run("as a standalone server in RESP"+protocol, func(t *testing.T) { compare(t, plain, standalone, protocol) })
		t.Run("with a cache in RESP"+protocol, func(t *testing.T) { compare(t, caching, standalone, protocol) })
	}
	t.Run("a scan through two proxies", func(t *testing.T) {
		plain.Must(t, "FLUSHALL")
		fill(t, plain, 500)
		sessions, seen := []session{connect(t, plain), connect(t, caching)}, 0
		for cursor, page := "0", 0; page == 0 || cursor != "0"; page++ {
			reply := sessions[page%2].do("SCAN " + cursor)
			cursor, seen = reply.Elems[0].Text, seen+len(reply.Elems[1].Elems)
		}
		if seen != 500 {
			t.Errorf("it gave %d of 500 keys", seen)
		}
	})
	for _, test := range []struct {
		name string
		run  func(*testing.T, *rig.Cluster, *proc.Server)
	}{
		{"refusals", refusals}, {"keyspace", keyspace}, {"scripts", scripts}, {"watch", watching}, {"blocking", blocking},
		{"pubsub", pubsub}, {"notifications", notifications}, {"input", oddInput}, {"slow client", slowClient},
		{"errors of scripts", ownErrors}, {"traces of scripts", scriptsLeaveNoTrace}, {"table", everyKeyedCommand}, {"budget", budget}, {"stop", stopping},
	} {
		plain.Must(t, "FLUSHALL")
		t.Run(test.name, func(t *testing.T) { test.run(t, c, plain) })
	}
	// This comes last, because the writes of its clients that leave early may land at any later time.
	t.Run("a crowd", func(t *testing.T) { crowd(t, caching) })
}

// compare sends one long pipeline of seeded commands to the proxy and to a standalone server.
func compare(t *testing.T, proxy, standalone *proc.Server, protocol string) {
	// K is a key of any slot, T one of a single slot, and N a number.
	templates := strings.Split(`SET K N|GET K|GET K|GET K|INCR K|DEL K K K|UNLINK K|EXISTS K K K K|TOUCH K K|MGET K K K K K|MGET T T|MSET K N K N K N|MSET K N K|`+
		`HSET K f N|HGETALL K|HMGET K f g|ZADD K N.5 m|ZSCORE K m|SADD K m|SMEMBERS K|RPUSH K N|LRANGE K 0 -1|LPOP K 2|RENAME T T|SUNIONSTORE T T T|`+
		`PING|PING N|ECHO N|SELECT 0|SELECT 1|SELECT x|SELECT 01|SELECT 16|MOVE K 0|MOVE K 1|COPY T T DB 1 REPLACE|DBSIZE|GET|NOSUCH N|CLIENT NOSUCH|CLIENT SETNAME nN|CLIENT GETNAME|EXEC|DISCARD|UNWATCH|`+
		`MULTI;SET T N;INCR T;LPOP T;PING;EXEC|MULTI;EXEC|MULTI;SET T N;GET;EXEC|MULTI;SET T N;DISCARD|MULTI;BLPOP T 0;MGET T T;EXEC|`+
		`WATCH T;GET T;MULTI;SET T N;EXEC|WATCH T;SET T N;WATCH T;MULTI;INCR T;EXEC|WATCH T;UNWATCH|WATCH T;MULTI;DISCARD|`+
		`MULTI;INCR T;SELECT 1;INCR T;SELECT 99;EXEC|MULTI;SELECT 2;DISCARD|WATCH T;SELECT 0;INCR T;MULTI;SELECT 1;INCR T;EXEC|`+
		`RENAME K K|MSETNX K N K N|MULTI;SET K N;INCR K;MGET K K;DBSIZE;EXEC|WATCH K K;INCR K;MULTI;DEL K K;EXEC|RPUSH q2 N;BLPOP q1 q2 0|`+
		`EVAL return(redis.call('exists',ARGV[1],ARGV[2])) 0 K K|EVAL redis.call('set',KEYS[1],1)return(redis.call('del',ARGV[1])) 1 K K|`+
		`MULTI;CLIENT SETNAME nN;INCR K;CLIENT GETNAME;PUBLISH w N;PUBSUB NUMSUB w;DEL K;EXEC|WATCH K;MULTI;PUBLISH w N;INCR K;EXEC|`+
		`MULTI;MULTI;EXEC|MULTI;WATCH T;EXEC|MULTI;NOSUCH;EXEC|MULTI;SET T N;RESET;HELLO `+protocol+`|`+
		`EVAL return{redis.call('type',ARGV[1]),1.5} 1 {t}0 {t}0|EVAL return(7) 0|RPUSH {t}q N;BRPOP {t}q 0|XREAD STREAMS {t}s 0|`+
		`SUBSCRIBE x y x;PSUBSCRIBE z*;PING;GET K;UNSUBSCRIBE x w;UNSUBSCRIBE;PUNSUBSCRIBE|SSUBSCRIBE x;SUNSUBSCRIBE|UNSUBSCRIBE`, "|")
	random := rand.New(rand.NewPCG(1, 2))
	var script []byte
	script = wire.AppendCommand(wire.AppendCommand(script, "HELLO", protocol), "FLUSHALL")
	for range 3000 {
		for line := range strings.SplitSeq(templates[random.IntN(len(templates))], ";") {
			args := strings.Fields(line)
			for i, arg := range args[1:] {
				switch arg {
				case "K":
					args[i+1] = "key" + strconv.Itoa(random.IntN(12))
				case "T":
					args[i+1] = "{t}" + strconv.Itoa(random.IntN(3))
				case "N", "N.5", "nN":
					args[i+1] = strings.Replace(arg, "N", strconv.Itoa(random.IntN(100)), 1)
				}
			}
			script = wire.AppendCommand(script, args...)
		}
	}
	script = wire.AppendCommand(script, "ECHO", "the end")
	got, want := connect(t, proxy), connect(t, standalone)
	rig.Check(t, got.SendRaw(script))
	rig.Check(t, want.SendRaw(script))
	var recent []string
	for {
		a, b := got.next(), want.next()
		if b.Field("mode").Text == "standalone" && a.Field("mode").Text == "standalone" {
			continue // HELLO has the client's id
		}
		if recent = append(recent, b.String()); a.String() != b.String() {
			t.Fatalf("got %s, want the last of %q", a, recent[max(0, len(recent)-6):])
		}
		if b.Text == "the end" {
			return
		}
	}
}

func refusals(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	const unsupported = " does not work through the proxy; send it to a node of the cluster"
	connect(t, proxy).expect(
		"SHUTDOWN", "-ERR 'shutdown'"+unsupported, "DEBUG SLEEP 0", "-ERR 'debug'"+unsupported, "MIGRATE 127.0.0.1 1 a 0 1", "-ERR 'migrate'"+unsupported,
		"CLUSTER SLOTS", "-ERR This instance has cluster support disabled",
		"MULTI", "+OK", "SET a 1", "+QUEUED", "SET b 1", "+QUEUED", "SHUTDOWN", "-ERR 'shutdown'"+unsupported,
		"EXEC", "-EXECABORT...", "EXISTS a b", ":0", "ROLE", `*["master" :0 *[]]`, "INFO nosuchsection", `""`, "HELLO 4", "-NOPROTO...",
	)
	if fields := proxy.Must(t, "INFO").Info(); fields["cluster_enabled"] != "0" || fields["redis_mode"] != "standalone" || fields["role"] != "master" {
		t.Errorf("INFO gives %v", fields)
	}
}

// scanAll calls between after each page.
func scanAll(s session, options string, between func(page int)) (keys []string) {
	s.t.Helper()
	for cursor, page := "0", 0; page == 0 || cursor != "0"; page++ {
		reply := s.do("SCAN " + cursor + options)
		rig.Check(s.t, reply.Err())
		cursor, keys = reply.Elems[0].Text, append(keys, reply.Elems[1].Strings()...)
		if _, err := strconv.ParseUint(cursor, 10, 53); err != nil {
			s.t.Fatalf("JavaScript cannot hold the cursor %s", cursor)
		}
		between(page)
	}
	slices.Sort(keys)
	return keys
}

func keyspace(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	s := connect(t, proxy)
	s.expect("RANDOMKEY", "$nil", "SCAN x", "-ERR invalid cursor", "SCAN 0 COUNT 0", "-ERR syntax error", "SET a 1", "+OK", "RANDOMKEY", `"a"`, "DEL a", ":1")
	fill(t, proxy, 3000)
	listed := slices.Sorted(slices.Values(s.do("KEYS *").Strings()))
	if scanned := scanAll(s, " COUNT 50", func(int) {}); len(listed) != 3000 || !slices.Equal(scanned, listed) {
		t.Errorf("KEYS gave %d keys and SCAN %d", len(listed), len(scanned))
	}
	if scanned := scanAll(s, " MATCH key:12? COUNT 100000", func(int) {}); len(scanned) != 10 {
		t.Errorf("SCAN with a pattern gave %q", scanned)
	}
	for i, value := range proxy.Must(t, append([]string{"MGET"}, listed...)...).Strings() {
		if "key:"+value != listed[i] {
			t.Fatalf("MGET gave %q for %s", value, listed[i])
		}
	}
	s.expect("DBSIZE", ":3000", "FLUSHDB", "+OK", "DBSIZE", ":0")
}

func scripts(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	s := connect(t, proxy)
	sha := s.do(`SCRIPT LOAD "return redis.call('incr', KEYS[1])"`).Text
	s.expect(`FUNCTION LOAD "#!lua name=lib\nredis.register_function('f', function(k) return redis.call('incr', k[1]) end)"`, `"lib"`)
	for _, key := range rig.Tags {
		s.expect("EVALSHA "+sha+" 1 "+key, ":1", "FCALL f 1 "+key, ":2")
	}
	s.expect("SCRIPT EXISTS "+sha+" 00", "*[:1 :0]", "SCRIPT KILL", "-NOTBUSY...", "FUNCTION DELETE lib", "+OK", "FUNCTION LIST", "*[]")
	c.Nodes[1].Must(t, "SCRIPT", "FLUSH")
	s.expect("SCRIPT EXISTS "+sha, "*[:0]")
	looping := connect(t, proxy)
	looping.send(`EVAL "while true do end" 1 a`)
	s.eventually("SCRIPT KILL", "+OK")
	looping.hear("-ERR Script killed...")
}

func watching(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	s, other := connect(t, proxy), connect(t, proxy)
	s.expect("WATCH a", "+OK")
	other.expect("SET a theirs", "+OK")
	s.expect("MULTI", "+OK", "SET a mine", "+QUEUED", "EXEC", "*nil", "GET a", `"theirs"`, "WATCH a", "+OK")
	// A watch ends with its connection, and the transaction must then fail.
	master, _ := c.MustShard(t, "a")
	master.Must(t, "CLIENT", "KILL", "TYPE", "normal")
	s.expect("GET a", `"theirs"`, "MULTI", "+OK", "SET a mine", "+QUEUED", "EXEC", "*nil", "WATCH a", "+OK", "MULTI", "+OK", "SET a mine", "+QUEUED", "EXEC", "*[+OK]")
}

func blocking(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	master, _ := c.MustShard(t, "a")
	waiting, other := connect(t, proxy), connect(t, proxy)
	waiting.send("BLPOP a 0")
	waiting.send("LLEN a")
	awaitInfo(t, master.Server, "blocked_clients", 1)
	other.expect("RPUSH a x y", ":2", "BLPOP {a}empty 0.01", "*nil")
	waiting.hear(`*["a" "x"]`)
	waiting.hear(":1")

	waiting.send("BLPOP {a}2 0")
	awaitInfo(t, master.Server, "blocked_clients", 1)
	rig.Check(t, waiting.Close())
	proc.Eventually(t, "the blocked command to end with its client", func() error { return master.Expect("blocked_clients", "0", "INFO") })
}

func pubsub(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	old, modern, publisher := connect(t, proxy), connect(t, proxy), connect(t, proxy)
	modern.do("HELLO 3")
	old.expect("SUBSCRIBE news", `*["subscribe" "news" :1]`, "SSUBSCRIBE a b", `*["ssubscribe" "a" :1]`)
	old.hear(`*["ssubscribe" "b" :2]`)
	modern.expect("PSUBSCRIBE n*", `>["psubscribe" "n*" :1]`, "SET k v", "+OK")
	publisher.expect("PUBLISH news one", ":2", "PUBSUB NUMSUB news", `*["news" :1]`)
	old.hear(`*["message" "news" "one"]`)
	modern.hear(`>["pmessage" "n*" "news" "one"]`)
	publisher.expect("SPUBLISH a two", ":1", "PUBSUB SHARDNUMSUB a b c", `*["a" :1 "b" :1 "c" :0]`)
	old.hear(`*["smessage" "a" "two"]`)
	old.expect("UNSUBSCRIBE news", `*["unsubscribe" "news" :0]`)
	publisher.expect("PUBLISH news three", ":1")
	old.expect("PING", `*["pong" ""]`, "RESET", "+RESET", "GET k", `"v"`)
	publisher.eventually("PUBSUB SHARDCHANNELS", "*[]")
}

func notifications(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	for _, n := range c.Nodes {
		n.Must(t, "CONFIG", "SET", "notify-keyspace-events", "E$")
		defer n.Must(t, "CONFIG", "SET", "notify-keyspace-events", "")
	}
	s := connect(t, proxy)
	s.expect("SUBSCRIBE __keyevent@0__:set", `*["subscribe" "__keyevent@0__:set" :1]`)
	for _, key := range rig.Tags {
		proxy.Must(t, "SET", key, "1")
		s.hear(`*["message" "__keyevent@0__:set" "` + key + `"]`)
	}

	// A channel that merely looks like theirs delivers once.
	s.expect("SUBSCRIBE __keyboard", `*["subscribe" "__keyboard" :2]`)
	for i := range 20 {
		proxy.Must(t, "PUBLISH", "__keyboard", strconv.Itoa(i))
		s.hear(`*["message" "__keyboard" "` + strconv.Itoa(i) + `"]`)
	}
}

func oddInput(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	for input, want := range map[string]string{
		"set a \"1 2\"\r\n\r\nmget a b\nQUIT\r\nDEL a\r\n": "+OK\r\n*2\r\n$3\r\n1 2\r\n$-1\r\n+OK\r\n",
		"EXISTS b\r\n*1\r\n$x\r\nPING\r\n":                 ":0\r\n-ERR Protocol error: invalid bulk length\r\n",
		"EXISTS b c\r\n*2\r\n$3\r\nGET\r\n$9\r\nhalf":      ":0\r\n",
		"POST / HTTP/1.1\r\n\r\nSET b 1\r\n":               "-ERR This port does not speak HTTP\r\n",
		"host: localhost\r\n\r\nSET b 1\r\n":               "-ERR This port does not speak HTTP\r\n",
		"*1\r\n$600000000\r\n":                             "-ERR Protocol error: invalid bulk length\r\n",
	} {
		socket, err := net.Dial("tcp", proxy.Addr())
		rig.Check(t, err)
		defer socket.Close()
		_, err = io.WriteString(socket, input)
		rig.Check(t, err)
		rig.Check(t, socket.(*net.TCPConn).CloseWrite())
		if got, err := io.ReadAll(socket); string(got) != want {
			t.Errorf("%q got %q (%v), want %q", input, got, err, want)
		}
	}
	large := strings.Repeat("0123456789abcdef", 2<<20)
	if proxy.Must(t, "SET", "large", large); proxy.Must(t, "MGET", "large", "b").Elems[0].Text != large {
		t.Error("a large value came back changed")
	}
}

func slowClient(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	const reads = 2000
	value := strings.Repeat("x", 100<<10)
	proxy.Must(t, "SET", "a", value)
	master, _ := c.MustShard(t, "a")
	slow, other := connect(t, proxy), connect(t, proxy)
	before := info(t, master.Server, "keyspace_hits")
	rig.Check(t, slow.SendRaw([]byte(strings.Repeat("GET a\r\n", reads))))
	awaitInfo(t, master.Server, "keyspace_hits", before+100)
	for i := range 100 {
		other.expect("INCR {a}n", fmt.Sprint(":", i+1))
	}
	if fetched := info(t, master.Server, "keyspace_hits") - before; fetched > reads/2 {
		t.Errorf("the proxy fetched %d replies for a client that reads none", fetched)
	}
	for range reads {
		if slow.next().Text != value {
			t.Fatal("a reply is wrong")
		}
	}
}

func budget(t *testing.T, c *rig.Cluster, _ *proc.Server) {
	proxy := startProxy(t, c, "--maxmemory-clients", "5mb")
	small, large := connect(t, proxy), connect(t, proxy)
	for s, megabytes := range map[session]int{small: 2, large: 4} {
		s.expect("MULTI", "+OK")
		_, _ = s.Do("SET", "a", strings.Repeat("x", megabytes<<20)) // the larger may be closed meanwhile
	}
	awaitInfo(t, proxy, "proxy_client_overflows_total", 1)
	if reply, err := large.Do("EXEC"); err == nil {
		t.Errorf("the largest client got %s", reply)
	}
	small.expect("EXEC", "*[+OK]")
}

func stopping(t *testing.T, c *rig.Cluster, _ *proc.Server) {
	proxy := startProxy(t, c)
	master, _ := c.MustShard(t, "a")
	s, idle := connect(t, proxy), connect(t, proxy)
	s.expect("INCR a", ":1")
	idle.expect("PING", "+PONG")
	master.Must(t, "CLIENT", "PAUSE", "60000", "WRITE")
	s.send("INCR a")
	proc.Eventually(t, "the write to reach the node", func() error { return master.Expect("blocked_clients", "1", "INFO") })
	ended := make(chan error)
	go func() { ended <- proxy.Terminate() }()
	if reply, err := idle.Receive(); err == nil {
		t.Errorf("an idle client got %s", reply)
	}
	master.Must(t, "CLIENT", "UNPAUSE")
	s.hear(":2")
	rig.Check(t, <-ended)
}
