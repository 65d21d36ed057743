package proxy_test

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
	"shoal/internal/wire/certs/certstest"
)

func TestReplicasAndCache(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1, Replicas: 2})
	master, far, near := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	hits := func(n *rig.Node) int { return info(t, n.Server, "keyspace_hits") }
	readUntil := func(s session, n *rig.Node) {
		before := hits(n)
		proc.Eventually(t, "a read to reach "+n.Addr(), func() error {
			s.do("GET k")
			if hits(n) == before {
				return io.EOF
			}
			return nil
		})
	}
	master.Must(t, "SET", "k", "0")

	t.Run("cache", func(t *testing.T) {
		proxy := startProxy(t, c, "--cache-size", "1mb", "--io-threads", "2")
		reader, writer := connect(t, proxy), connect(t, proxy)
		warm := func(want string) {
			for before := info(t, proxy, "proxy_cache_hits_total"); info(t, proxy, "proxy_cache_hits_total") == before; {
				for range 10 {
					reader.expect("GET k", want)
				}
			}
		}
		for i := range 20 {
			warm(`"` + strconv.Itoa(i) + `"`)
			writer.do("INCR k")
		}
		// A write that bypasses the proxy must be heard of through tracking, and not just outlive the entry.
		warm(`"20"`)
		if n := info(t, master.Server, "tracking_total_keys"); n != 1 {
			t.Errorf("the node tracks %d keys", n)
		}
		master.Must(t, "SET", "k", "outside")
		reader.eventually("GET k", `"outside"`)
	})

	t.Run("replicas", func(t *testing.T) {
		near.Must(t, "CONFIG", "SET", "availability-zone", "here")
		proc.Eventually(t, "all nodes to know the zone", func() error {
			if slices.ContainsFunc(c.Nodes, func(n *rig.Node) bool { return !strings.Contains(n.Must(t, "CLUSTER", "SHARDS").String(), "here") }) {
				return io.EOF
			}
			return nil
		})
		s := connect(t, startProxy(t, c, "--read-from-replicas", "--availability-zone", "here"))
		readUntil(s, near)
		elsewhere := hits(master) + hits(far)
		for range 50 {
			s.do("GET k")
		}
		if n := hits(master) + hits(far) - elsewhere; n != 0 {
			t.Errorf("%d reads left the zone", n)
		}
		// A pipeline reads its own writes.
		rig.Check(t, s.SendRaw([]byte("SET k mine\r\nGET k\r\n")))
		s.hear("+OK")
		s.hear(`"mine"`)
		near.Kill()
		s.eventually("GET k", `"mine"`)
		readUntil(s, far)
	})
}

func get(t *testing.T, proxy *proc.Server, path, user, password string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+proxy.HTTPAddr()+path, nil)
	rig.Check(t, err)
	if user != "" {
		request.SetBasicAuth(user, password)
	}
	response, err := http.DefaultClient.Do(request)
	rig.Check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	rig.Check(t, err)
	return response.StatusCode, string(text)
}

func TestUsers(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{})
	node := connect(t, c.Nodes[0].Server)
	everywhere := func(line string) { rig.Check(t, node.do(line).Err()) }
	everywhere("ACL SETUSER admin on >root ~* &* +@all")
	everywhere("ACL SETUSER router on >map +cluster|info +cluster|shards")
	everywhere("ACL SETUSER monitor on >look +info")
	everywhere("ACL SETUSER app on >secret ~app:* &app:* +@all -@dangerous -info")
	proxy := proc.Prepare(t, proc.Options{
		Seeds: c.Addrs(), Args: []string{"--user", "router", "--io-threads", "1", "--cache-size", "1mb"}, Env: []string{"SHOALCLI_AUTH=map"},
	})
	proxy.EnableHTTP()
	rig.Check(t, proxy.Restart())
	connect(t, proxy).expect("MSET a 1 b 2 c 3", "+OK", "ACL WHOAMI", `"default"`, "AUTH x", "-ERR AUTH <password> called without...")
	if status, body := get(t, proxy, "/metrics", "", ""); !strings.Contains(body, `shoal_proxy_commands_total{command="mset"} 1`) {
		t.Errorf("/metrics gives %d: %s", status, body)
	}

	// The links that the first client left are still logged in, and no newcomer may use them.
	everywhere("CONFIG SET requirepass locked")
	proc.Eventually(t, "the proxy to want a password", func() error {
		if reply, _ := proxy.Do("PING"); !strings.HasPrefix(reply.Text, "NOAUTH") {
			return io.EOF
		}
		return nil
	})
	admin, app := connect(t, proxy), connect(t, proxy)
	admin.expect("PING", "-NOAUTH...", "HELLO 3", "-NOAUTH...", "AUTH wrong", "-WRONGPASS...", "INFO", "-NOAUTH...", "AUTH locked", "+OK",
		"HELLO 3 AUTH admin root", `%["server"...`, "ACL WHOAMI", `"admin"`)
	for range 50 {
		admin.expect("GET a", `"1"`)
	}
	app.expect("AUTH app secret", "+OK", "GET a", "-NOPERM...", "SET app:1 x", "+OK", "AUTH admin wrong", "-WRONGPASS...", "ACL WHOAMI", `"app"`,
		"FLUSHALL", "-NOPERM...", "SUBSCRIBE app:1 news", "-NOPERM...", "SCAN 0 MATCH none COUNT 1", `*["...`,
		"MULTI", "+OK", "SET a 2", "+QUEUED", "EXEC", "-EXECABORT Transaction discarded because of: NOPERM...")

	for _, visit := range []struct {
		path, user, password string
		want                 int
	}{
		{"/readyz", "", "", 200}, {"/healthz", "", "", 200}, {"/metrics", "", "", 401}, {"/metrics", "admin", "wrong", 401},
		{"/metrics", "app", "secret", 403}, {"/metrics", "monitor", "look", 200}, {"/", "admin", "root", 200}, {"/status.json", "admin", "root", 200},
	} {
		if status, body := get(t, proxy, visit.path, visit.user, visit.password); status != visit.want {
			t.Errorf("%+v gives %d: %.200s", visit, status, body)
		}
	}

	everywhere("ACL DELUSER app")
	app.expect("GET app:1", "-WRONGPASS...")
	if _, err := app.Receive(); err == nil {
		t.Error("the client of a deleted user stays connected")
	}
	admin.expect("RESET", "+RESET", "GET a", "-NOAUTH...")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	id := certstest.New(t).Issue("any")
	node, proxy := proc.Prepare(t, proc.Options{}), proc.Prepare(t, proc.Options{})
	for _, s := range []*proc.Server{node, proxy} {
		s.Args = append(id.ServerFlags(), "--port", "0", "--tls-port", strconv.Itoa(s.Port))
		t.Cleanup(wire.Guard(s.Addr(), wire.Access{TLS: id.Client(), User: "default", Password: "none is set"}))
	}
	node.Args = append(node.Args, "--cluster-enabled", "yes", "--tls-cluster", "yes")
	proxy.Args, proxy.Seeds = append(proxy.Args, id.ClientFlags()...), []string{node.Addr()}
	rig.Check(t, node.Restart())
	node.Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	rig.Check(t, proxy.Restart())
	large := strings.Repeat("0123456789abcdef", 1<<19)
	if proxy.Must(t, "MSET", "a", large, "b", "small"); !slices.Equal(proxy.Must(t, "MGET", "b", "a").Strings(), []string{"small", large}) {
		t.Error("the values came back changed")
	}
	rig.Check(t, proxy.Terminate())
}

func TestRefusesToStart(t *testing.T) {
	t.Parallel()
	standalone, absent := proc.Run(t, proc.Options{}), proc.Prepare(t, proc.Options{})
	locked := proc.Run(t, proc.Options{Args: []string{"--cluster-enabled", "yes", "--requirepass", "x"}})
	for want, args := range map[string][]string{
		"name at least one node":         {},
		"is not an address":              {"nonsense"},
		"cluster support disabled":       {standalone.Addr()},
		"check --user and SHOALCLI_AUTH": {locked.Addr()},
		"nothing listens at":             {"--request-timeout", "2s", absent.Addr()},
		"is not a size":                  {"--cache-size", "lots", absent.Addr()},
		"a proxy has no maxmemory":       {"--maxmemory-clients", "10%", absent.Addr()},
		"maxclients":                     {"--maxclients", "none", absent.Addr()},
	} {
		proxy := proc.Prepare(t, proc.Options{Seeds: args})
		rig.Check(t, proxy.Launch())
		if err := proxy.Wait(); err == nil || !strings.Contains(proxy.LatestLog(), want) {
			t.Errorf("want %q, got %v and %s", want, err, proxy.Log())
		}
	}
}
