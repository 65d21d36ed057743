package proxy_test

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// caching is a client that tracks, and the keys of which it has been told. "*" stands for all.
type caching struct {
	session
	told map[string]bool
}

func startCaching(t *testing.T, proxy *proc.Server, options string) caching {
	s := caching{connect(t, proxy), map[string]bool{}}
	s.do("HELLO 3")
	s.run("CLIENT TRACKING ON " + options)
	return s
}

func (s caching) note(push wire.Reply) {
	if keys := push.Elems[1]; keys.Kind == wire.Null {
		s.told["*"] = true
	} else {
		for _, key := range keys.Strings() {
			s.told[key] = true
		}
	}
}

// run sends commands that must succeed.
func (s caching) run(lines ...string) {
	s.t.Helper()
	for _, line := range lines {
		reply := s.do(line)
		for ; reply.Kind == wire.Push; reply = s.next() {
			s.note(reply)
		}
		rig.Check(s.t, reply.Err())
	}
}

// hears waits for those invalidations, and checks that there has been no other. Each master sends
// its own in order, so a test changes what must go unheard before a key of the same master that is heard.
func (s caching) hears(keys ...string) {
	s.t.Helper()
	for slices.ContainsFunc(keys, func(key string) bool { return !s.told[key] }) {
		s.note(s.next())
	}
	if len(s.told) != len(keys) {
		s.t.Fatalf("it was told of %v, want only %q", s.told, keys)
	}
	clear(s.told)
}

func trackingModes(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	writer := connect(t, proxy)
	write := func(keys string) {
		for key := range strings.FieldsSeq(keys) {
			writer.expect("SET "+key+" 1", "+OK")
		}
	}
	s := startCaching(t, proxy, "")
	s.run("GET a", "GET b", "MULTI", "GET c", "EXEC")
	// Another client's read, by the same link, is not its own.
	writer.expect("GET {a}unread", "$nil")
	write("{a}unread a b c")
	s.hears("a", "b", "c")
	if s.run("GET a", "SET a 2"); !s.told["a"] {
		t.Error("the reply to its own write came before the invalidation")
	}

	s = startCaching(t, proxy, "OPTIN")
	s.run("GET {a}1", "CLIENT CACHING YES", "GET {a}2", "GET {a}3", "CLIENT CACHING YES", "MULTI", "PTTL {a}4", "GET {a}5", "EXEC", "MULTI", "CLIENT CACHING YES", "GET {a}6", "EXEC")
	write("{a}1 {a}3 {a}2 {a}4 {a}5 {a}6")
	s.hears("{a}2", "{a}4", "{a}5", "{a}6")
	s.expect("CLIENT CACHING NO", "-ERR CLIENT CACHING NO is only valid...", "CLIENT TRACKING ON OPTOUT", "-ERR You can't switch OPTIN/OPTOUT...",
		"CLIENT TRACKINGINFO", `%["flags" ~["on" "optin"] "redirect" :0 "prefixes" *[]]`, "CLIENT TRACKING OFF", "+OK", "CLIENT GETREDIR", ":-1")

	s = startCaching(t, proxy, "OPTOUT NOLOOP")
	s.run("CLIENT CACHING NO", "GET {b}1", "GET {b}2", "GET {b}3", "SET {b}2 own")
	write("{b}1 {b}3")
	s.hears("{b}3")

	s = startCaching(t, proxy, "BCAST PREFIX {a}p PREFIX {b}p")
	s.run("CLIENT TRACKING ON BCAST PREFIX {c}p")
	write("{a}q {a}p1 {b}p2 {c}p3")
	s.hears("{a}p1", "{b}p2", "{c}p3")
	writer.expect("FLUSHALL", "+OK")
	s.hears("*")
}

func trackingAcross(t *testing.T, c *rig.Cluster, _ *proc.Server) {
	proxy := startProxy(t, c)
	for i, read := range [][]string{
		{"MGET aN bN cN"}, {"SUNION aN bN cN"}, {"MULTI", "GET aN", "GET bN", "GET cN", "EXEC"},
		{`EVAL "return {redis.call('get', 'aN'), redis.call('get', 'bN'), redis.call('get', 'cN')}" 1 aN`},
	} {
		n := strconv.Itoa(i)
		keys := strings.NewReplacer("aN", "{a}"+n, "bN", "{b}"+n, "cN", "{c}"+n)
		s := startCaching(t, proxy, "OPTIN")
		s.run("MGET {a}x {b}x {c}x", "CLIENT CACHING YES")
		for _, line := range read {
			s.run(keys.Replace(line))
		}
		proxy.Must(t, strings.Fields(keys.Replace("MSET {a}x 1 {b}x 1 {c}x 1 aN 1 bN 1 cN 1"))...)
		s.hears(strings.Fields(keys.Replace("aN bN cN"))...)
	}
}

func trackingRedirected(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	listener, s := connect(t, proxy), connect(t, proxy)
	id := listener.do("CLIENT ID").Text
	listener.expect("SUBSCRIBE __redis__:invalidate", `*["subscribe" "__redis__:invalidate" :1]`)
	s.expect("CLIENT TRACKING ON REDIRECT 1", "-ERR The client ID you want redirect to does not exist", "CLIENT TRACKING ON REDIRECT "+id, "+OK",
		"CLIENT GETREDIR", ":"+id, "GET a", "$nil", "GET b", "$nil", "SET a 1", "+OK")
	listener.hear(`*["message" "__redis__:invalidate" *["a"]]`)
	s.expect("CLIENT KILL ID "+id, ":1")
	s.do("HELLO 3")
	proxy.Must(t, "SET", "b", "1")
	s.hear(`>["tracking-redir-broken" :` + id + `]`)
}

// rueidisCaches races reads with writes. An invalidation that overtook a reply would leave a stale copy for good.
func rueidisCaches(t *testing.T, _ *rig.Cluster, proxy *proc.Server) {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{proxy.Addr()}})
	rig.Check(t, err)
	defer client.Close()
	read := func() []string {
		values, err := client.DoCache(t.Context(), client.B().Mget().Key(rig.Tags...).Cache(), time.Hour).AsStrSlice()
		if err != nil {
			t.Error(err)
		}
		return values
	}
	writer := connect(t, proxy)
	for round := range 40 {
		var racing sync.WaitGroup
		writer.expect("DEL a b c", ":"+strconv.Itoa(3*min(round, 1)))
		racing.Go(func() { read(); read() })
		value := strconv.Itoa(round)
		for _, key := range rig.Tags {
			writer.expect("SET "+key+" "+value, "+OK")
		}
		racing.Wait()
		proc.Eventually(t, "the cache to be fresh", func() error {
			if got := read(); !slices.Equal(got, []string{value, value, value}) {
				return fmt.Errorf("it has %q in round %d", got, round)
			}
			return nil
		})
	}
	proc.Eventually(t, "a hit", func() error {
		return expectIn(strconv.FormatBool(client.DoCache(t.Context(), client.B().Get().Key("a").Cache(), time.Hour).IsCacheHit()), "true")
	})
}

// untilClosed returns what a client is sent before its connection ends.
func (s session) untilClosed() (replies []string) {
	s.t.Helper()
	for {
		reply, err := s.Receive()
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			s.t.Fatalf("the connection stays open, after %d replies", len(replies))
		} else if err != nil {
			return replies
		}
		replies = append(replies, reply.String())
	}
}

func brokenLinks(t *testing.T, c *rig.Cluster, proxy *proc.Server) {
	home, _ := c.MustShard(t, rig.Tags[0])
	subscriber, listener, redirecting, tracking := connect(t, proxy), connect(t, proxy), connect(t, proxy), startCaching(t, proxy, "")
	subscriber.expect("SUBSCRIBE news", `*["subscribe" "news" :1]`)
	listener.do("HELLO 3")
	redirecting.expect("CLIENT TRACKING ON BCAST REDIRECT "+listener.do("CLIENT ID").Text, "+OK")

	// Neither a change of protocol nor one of user leaves a gap.
	proxy.Must(t, "ACL", "SETUSER", "other", "on", ">pw", "~*", "&*", "+@all")
	modern := connect(t, proxy)
	modern.do("HELLO 3")
	modern.expect("SUBSCRIBE other", `>["subscribe" "other" :1]`, "AUTH other pw", "+OK")
	modern.do("HELLO 2")
	connect(t, proxy).expect("PUBLISH other 1", ":1")
	modern.hear(`*["message" "other" "1"]`)

	home.Must(t, "CLIENT", "KILL", "FLAGS", "t")
	for _, s := range []session{tracking.session, listener} {
		if got := s.untilClosed(); !slices.Equal(got, []string{`>["invalidate" _nil]`}) {
			t.Errorf("a cache was told %q", got)
		}
	}
	redirecting.hearClose()
	home.Must(t, "CLIENT", "KILL", "TYPE", "pubsub")
	subscriber.hearClose()
}

func gapsAtFailovers(t *testing.T, c *rig.Cluster, _ *proc.Server) {
	proxy := c.Nodes[1].Proxy()
	publisher, tracking, writer := connect(t, proxy), startCaching(t, proxy, ""), connect(t, proxy)
	writer.expect("SET b 0", "+OK")
	for _, fault := range []string{"handover", "kill"} {
		master, replica := c.MustShard(t, "b")
		subscriber := connect(t, proxy)
		subscriber.expect("SUBSCRIBE steady", `*["subscribe" "steady" :1]`)
		stop, stopped := make(chan struct{}), make(chan struct{})
		publisher.expect("PUBLISH steady 0", ":1")
		subscriber.hear(`*["message" "steady" "0"]`)
		go func() {
			defer close(stopped)
			for n := 1; ; n++ {
				select {
				case <-stop:
					return
				case <-time.After(time.Millisecond):
					if _, err := publisher.Call("PUBLISH", "steady", strconv.Itoa(n)); err != nil {
						return
					}
				}
			}
		}()
		if fault == "kill" {
			master.Kill()
		} else {
			rig.Check(t, c.Promote(replica))
		}
		for i, got := range subscriber.untilClosed() {
			if want := fmt.Sprintf(`*["message" "steady" "%d"]`, i+1); got != want {
				t.Fatalf("at a %s it got %s, want %s", fault, got, want)
			}
		}
		close(stop)
		<-stopped
		if fault == "kill" {
			tracking.untilClosed()
			return
		}

		// A cache outlives a handover, and is tracked on the new master.
		c.MustSettle(t)
		replica.AwaitInfo(t, "tracking_clients", "1")
		tracking.run("GET b")
		proxy.Must(t, "SET", "b", "1")
		tracking.hears("*", "b")

		// The new master cannot vouch for what was written to the old one.
		writer.send("WAIT 1 0")
		writer.hearClose()
	}
}
