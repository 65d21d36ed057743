// Package encryption_test runs replication, clusters and the tool over TLS.
package encryption_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
	"shoal/internal/wire/certs/certstest"
)

// server has a plain port, for the test's own commands, and a TLS port.
type server struct {
	*proc.Server
	tlsPort string
}

func (s server) tlsAddr() string { return s.Host + ":" + s.tlsPort }

func reserve(t *testing.T, count int) int {
	t.Helper()
	ports, err := proc.ReservePorts(count)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(ports.Release)
	return ports.First
}

func start(t *testing.T, program proc.Program, id *certstest.Identity, args ...string) server {
	t.Helper()
	port := strconv.Itoa(reserve(t, 1))
	return server{proc.Run(t, proc.Options{Program: program, Args: slices.Concat(id.ServerFlags(), []string{"--tls-port", port}, args)}), port}
}

func awaitReply(t *testing.T, s server, want string, args ...string) {
	t.Helper()
	proc.Eventually(t, fmt.Sprint(args, " gives ", want), func() error {
		reply, err := s.Call(args...)
		if err == nil && !strings.Contains(reply.Text, want) {
			err = fmt.Errorf("got %.200q", reply.Text)
		}
		return err
	})
}

func tool(t *testing.T, password string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := proc.Operator(t, args...)
	cmd.Env = append(os.Environ(), "SHOALCLI_AUTH=", "REDISCLI_AUTH="+password)
	return cmd
}

func mustRun(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	return string(out)
}

func TestReplication(t *testing.T) {
	for _, pair := range [][2]proc.Program{{proc.Shoal, proc.Shoal}, {proc.Shoal, proc.Valkey}, {proc.Valkey, proc.Shoal}} {
		t.Run(fmt.Sprint(pair), func(t *testing.T) {
			t.Parallel()
			id, large := certstest.New(t).Issue("node"), strings.Repeat("0123456789", 300_000)
			master := start(t, pair[0], id, "--repl-diskless-sync-delay", "0")
			master.Must(t, "SET", "before", large)
			replica := start(t, pair[1], id, "--tls-replication", "yes", "--replicaof", master.Host, master.tlsPort)
			awaitReply(t, replica, large, "GET", "before")
			master.Must(t, "SET", "after", large)
			awaitReply(t, replica, large, "GET", "after")
			awaitReply(t, master, "port="+replica.tlsPort, "INFO", "replication")
		})
	}
}

func TestEachClientIsToldPortsOfItsKind(t *testing.T) {
	t.Parallel()
	id := certstest.New(t).Issue("node")
	var nodes []server
	create := append([]string{"create", "--replicas", "0"}, id.ClientFlags()...)
	for range 3 {
		nodes = append(nodes, start(t, proc.Shoal, id, "--cluster-enabled", "yes", "--tls-cluster", "yes"))
		create = append(create, nodes[len(nodes)-1].tlsAddr())
	}
	mustRun(t, tool(t, "", create...))
	at := slices.IndexFunc(nodes, func(n server) bool { _, err := n.Call("SET", "a", "1"); return err == nil })
	owner, other := nodes[at], nodes[(at+1)%len(nodes)]

	ctx := t.Context()
	for want, options := range map[string]*redis.Options{
		owner.Addr(): {Addr: other.Addr()}, owner.tlsAddr(): {Addr: other.tlsAddr(), TLSConfig: id.Client()},
	} {
		client := redis.NewClient(options)
		defer client.Close()
		_, port, _ := strings.Cut(want, ":")
		for _, c := range []struct{ got, want string }{
			{client.Get(ctx, "a").String(), "MOVED 15495 " + want},
			{client.ClusterNodes(ctx).String(), want + "@"},
			{client.Do(ctx, "CLUSTER", "SLOTS").String(), owner.Host + " " + port + " "},
			{client.Do(ctx, "CLUSTER", "SHARDS").String(), "tls-port:" + owner.tlsPort},
			{client.Do(ctx, "CLUSTER", "SHARDS").String(), " port:" + strconv.Itoa(owner.Port)},
		} {
			if !strings.Contains(c.got, c.want) {
				t.Errorf("%s lacks %q", c.got, c.want)
			}
		}
	}

	target := start(t, proc.Shoal, id)
	owner.Must(t, "MIGRATE", target.Host, target.tlsPort, "a", "0", "5000")
	awaitReply(t, target, "1", "GET", "a")
}

func TestTheToolOverTLS(t *testing.T) {
	t.Parallel()
	id, first := certstest.New(t).Issue("node"), strconv.Itoa(reserve(t, 4))
	seed := "127.0.0.1:" + first
	run := func(args ...string) *exec.Cmd { return tool(t, "word", append(id.ClientFlags(), args...)...) }
	local := []string{"local", "--dir", filepath.Join(t.TempDir(), "c"), "--port", first, "--replicas", "0"}
	t.Cleanup(func() { mustRun(t, run(append(local, "clean")...)) })
	mustRun(t, run(slices.Concat(local, []string{"--detach", "--", "--requirepass", "word"}, id.ServerFlags())...))
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{seed}, TLSConfig: id.Client(), Password: "word"})
	defer client.Close()

	elsewhere := certstest.New(t).Issue("source")
	source := start(t, proc.Shoal, elsewhere)
	source.Must(t, "SET", "a", "1")
	importing, err := proc.Spawn(run("import", "rediss://"+source.tlsAddr(), seed,
		"--source-cacert", elsewhere.CAFile, "--source-cert", elsewhere.CertFile, "--source-key", elsewhere.KeyFile))
	if err != nil {
		t.Fatal(err)
	}
	defer importing.Kill()
	hasKey := func() error { return client.Get(t.Context(), "a").Err() }
	proc.Eventually(t, "the key is imported", hasKey)
	importing.Kill()
	mustRun(t, run("import", "--finish", source.Addr(), seed))

	mustRun(t, run(append(local, "add-node")...))
	mustRun(t, run("backup", seed, filepath.Join(t.TempDir(), "backup")))
	proc.Eventually(t, "the key outlives the move", hasKey)

	for want, cmd := range map[string]*exec.Cmd{
		"whether it needs TLS": tool(t, "word", "status", seed),
		"unknown authority":    tool(t, "word", append(elsewhere.ClientFlags(), "status", seed)...),
		"certificate required": tool(t, "word", "--cacert", id.CAFile, "status", seed),
		"refused the login":    tool(t, "wrong", append(id.ClientFlags(), "status", seed)...),
	} {
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("got %v and %q, want %q", err, out, want)
		}
	}
}
