package proxy_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// The keys b, c and a are on the first, second and third shard.

func TestOrder(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{})
	proxy, loose := startProxy(t, c), startProxy(t, c, "--loose-order")
	for _, test := range []struct {
		name  string
		proxy *proc.Server
		run   func(*testing.T, *rig.Cluster, *proc.Server)
	}{
		{"jobs", proxy, jobsFollowTheirData}, {"a slow shard", proxy, nothingOvertakes}, {"messages", proxy, messagesKeepTheirPlace},
		{"referrals", proxy, referralsKeepTheirPlace}, {"loose", loose, looseOvertakes}, {"loose referrals", loose, referralsKeepTheirPlace},
	} {
		proxy.Must(t, "FLUSHALL")
		t.Run(test.name, func(t *testing.T) { test.run(t, c, test.proxy) })
	}
}

func jobsFollowTheirData(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	producer, worker, data := connect(t, proxy), connect(t, proxy), strings.Repeat("x", 200_000)
	for i := range 100 {
		job := "job:" + strconv.Itoa(i)
		worker.pipe("BRPOP queue 0", "STRLEN "+job)
		_, err := producer.Pipeline([][]string{{"SET", job, data}, {"LPUSH", "queue", job}})
		rig.Check(t, err)
		worker.hear(`*["queue" "` + job + `"]`)
		worker.hear(":200000")
	}
}

// stall keeps the proxy's link to the master of a waiting, until resume.
func stall(t *testing.T, c *rig.Cluster, proxy *proc.Server) (resume func()) {
	t.Helper()
	master, _ := c.MustShard(t, "a")
	s := connect(t, proxy)
	master.Must(t, "CLIENT", "PAUSE", "60000", "WRITE")
	s.send("SET {a}stall 1")
	master.AwaitInfo(t, "blocked_clients", "1")
	return func() {
		master.Must(t, "CLIENT", "UNPAUSE")
		s.hear("+OK")
	}
}

func nothingOvertakes(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	writer, reader, other := connect(t, proxy), connect(t, proxy), connect(t, proxy)
	other.expect("SET b old", "+OK", "SET c old", "+OK")
	resume := stall(t, c, proxy)
	// The answer to PING shows that the proxy has read the rest.
	writer.pipe("PING", "SET a new", "SET c new")
	reader.pipe("PING", "EXISTS {a}flag", "GET b")
	writer.hear("+PONG")
	reader.hear("+PONG")
	other.expect("GET c", `"old"`, "SET b new", "+OK")
	resume()
	reader.hear(":0")
	reader.hear(`"new"`)
	writer.hear("+OK")
	writer.hear("+OK")
}

func looseOvertakes(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	writer, other := connect(t, proxy), connect(t, proxy)
	writer.expect("EXISTS a b c", ":0") // which opens the links
	resume := stall(t, c, proxy)
	writer.pipe("MSET a 1 b 2", "SET c 3", "RENAME c {b}c", "GET {b}c")
	other.eventually("MGET b c", `*["2" "3"]`)
	resume()
	for _, want := range []string{"+OK", "+OK", "+OK", `"3"`} {
		writer.hear(want)
	}
}

func messagesKeepTheirPlace(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	subscriber, publisher := connect(t, proxy), connect(t, proxy)
	subscriber.expect("SUBSCRIBE news", `*["subscribe" "news" :1]`)
	const rounds = 60
	for i := range rounds {
		key := rig.Tags[i%len(rig.Tags)]
		publisher.expect(fmt.Sprint("PUBLISH news ", 2*i), ":1")
		if i%2 == 0 {
			publisher.expect("WATCH "+key, "+OK")
		}
		publisher.expect("MULTI", "+OK", "SET "+key+" 1", "+QUEUED", fmt.Sprint("PUBLISH news ", 2*i+1), "+QUEUED", "EXEC", "*[+OK :1]")
	}
	for i := range 2 * rounds {
		subscriber.hear(fmt.Sprintf(`*["message" "news" "%d"]`, i))
	}
}

// referralsKeepTheirPlace has clients on one link pipeline writes behind scripts that the node undoes.
func referralsKeepTheirPlace(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	var clients errgroup.Group
	before := info(t, proxy, "proxy_referred_total")
	const count, scripts = 4, 5
	for id := range count {
		list := fmt.Sprint("{a}", id)
		commands, want := [][]string{{"PING"}}, []string{""}
		for i := range 8 * scripts {
			command := []string{"RPUSH", list, "x"}
			if i%4 == 1 {
				script := fmt.Sprintf("local n = redis.call('rpush', KEYS[1], 'x') redis.call('get', 'b') return n -- %d %d", id, i/8)
				command = []string{"EVAL", script, "1", list}
			}
			commands, want = append(commands, command), append(want, fmt.Sprint(":", i+1))
		}
		clients.Go(func() error { return converse(proxy, commands, want, false) })
	}
	rig.Check(t, clients.Wait())

	s := connect(t, proxy)
	referred := info(t, proxy, "proxy_referred_total")
	for range 3 {
		s.expect(`EVAL "return redis.call('exists', 'a', 'b')" 1 a`, ":0")
	}
	if more := info(t, proxy, "proxy_referred_total") - referred; referred-before < count*scripts || more != 1 {
		t.Errorf("%d scripts were referred %d times, and then one %d times", count*scripts, referred-before, more)
	}
}
