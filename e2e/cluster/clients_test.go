package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// Each client writes keyCount keys, NAME:i, with the value i, and later reads
// them back. The scripts in testdata do the same.
const keyCount = 100

type stockClient struct {
	name string
	// write also uses a pipeline and a transaction.
	write, read func(t *testing.T, seed *rig.Node, name string)
}

var stockClients = []stockClient{
	{"go-redis", writeGoRedis, readGoRedis},
	{"rueidis", writeRueidis, readRueidis},
	{"ioredis", ioredis("write"), ioredis("read")},
	{"redis-py", redisPy("write"), redisPy("read")},
	{"valkey-cli", writeCLI, readCLI},
	{"redis-cli", writeCLI, readCLI},
}

func TestStockClients(t *testing.T) {
	c := rig.Run(t, rig.Options{Replicas: 1})
	master, replica := c.MustShard(t, "foo")
	var written []stockClient
	for _, client := range stockClients {
		t.Run(client.name, func(t *testing.T) {
			client.write(t, c.Nodes[0], client.name)
			client.read(t, replica, client.name)
			written = append(written, client)
		})
	}
	awaitReply(t, replica, master.Must(t, "DBSIZE").Text, "DBSIZE")

	// This client lives through the failover, and has to find the new master.
	survivor := newGoRedis(t, master)
	rig.Check(t, survivor.Set(t.Context(), "foo", "before", 0).Err())
	master.Kill()
	proc.Eventually(t, "go-redis writes again", func() error {
		survivor.ReloadState(t.Context())
		return survivor.Set(t.Context(), "foo", "after", 0).Err()
	})
	expect(t, replica.Connect(t), "GET foo", `"after"`)
	c.MustSettle(t)

	for _, client := range written {
		t.Run(client.name+" with a dead master", func(t *testing.T) { client.read(t, c.Nodes[0], client.name) })
	}
}

func keyOf(name string, i int) string { return name + ":" + strconv.Itoa(i) }

func checkValue(t *testing.T, i int, got string, err error) {
	t.Helper()
	if err != nil || got != strconv.Itoa(i) {
		t.Fatalf("key %d holds %q, %v", i, got, err)
	}
}

func newGoRedis(t *testing.T, seed *rig.Node) *redis.ClusterClient {
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{seed.Addr()}})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func writeGoRedis(t *testing.T, seed *rig.Node, name string) {
	client, ctx := newGoRedis(t, seed), t.Context()
	_, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
		for i := range keyCount {
			p.Set(ctx, keyOf(name, i), i, 0)
		}
		return nil
	})
	rig.Check(t, err)
	var count *redis.IntCmd
	_, err = client.TxPipelined(ctx, func(p redis.Pipeliner) error {
		p.Set(ctx, name, 1, 0)
		count = p.Incr(ctx, name)
		return nil
	})
	checkValue(t, 2, strconv.FormatInt(count.Val(), 10), err)

	// Reading from replicas takes COMMAND and READONLY.
	stale := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{seed.Addr()}, ReadOnly: true})
	defer stale.Close()
	proc.Eventually(t, "a replica has the key", func() error { return stale.Get(ctx, name).Err() })
	rig.Check(t, client.ForEachShard(ctx, func(ctx context.Context, n *redis.Client) error {
		return n.ClusterShards(ctx).Err()
	}))
}

func readGoRedis(t *testing.T, seed *rig.Node, name string) {
	client := newGoRedis(t, seed)
	for i := range keyCount {
		got, err := client.Get(t.Context(), keyOf(name, i)).Result()
		checkValue(t, i, got, err)
	}
}

func newRueidis(t *testing.T, seed *rig.Node) rueidis.Client {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{seed.Addr()}, DisableCache: true})
	rig.Check(t, err)
	t.Cleanup(client.Close)
	if mode := client.Mode(); mode != rueidis.ClientModeCluster {
		t.Fatalf("rueidis chose the mode %q", mode)
	}
	return client
}

func writeRueidis(t *testing.T, seed *rig.Node, name string) {
	client := newRueidis(t, seed)
	var commands rueidis.Commands
	for i := range keyCount {
		commands = append(commands, client.B().Set().Key(keyOf(name, i)).Value(strconv.Itoa(i)).Build())
	}
	for _, result := range client.DoMulti(t.Context(), commands...) {
		rig.Check(t, result.Error())
	}
	results := client.DoMulti(t.Context(),
		client.B().Multi().Build(), client.B().Incr().Key(name).Build(), client.B().Exec().Build())
	if counts, err := results[2].AsIntSlice(); err != nil || len(counts) != 1 || counts[0] != 1 {
		t.Errorf("the transaction gave %v, %v", counts, err)
	}
}

func readRueidis(t *testing.T, seed *rig.Node, name string) {
	client := newRueidis(t, seed)
	for i := range keyCount {
		got, err := client.Do(t.Context(), client.B().Get().Key(keyOf(name, i)).Build()).ToString()
		checkValue(t, i, got, err)
	}
}

func ioredis(step string) func(*testing.T, *rig.Node, string) {
	return func(t *testing.T, seed *rig.Node, name string) {
		node := proc.Tool(t, "node")
		if exec.Command(node, "-e", "require.resolve('ioredis')").Run() != nil {
			proc.Missing(t, "ioredis is not installed; run: npm ci --prefix e2e")
		}
		runTool(t, "", node, "testdata/ioredis.js", step, seed.Host, strconv.Itoa(seed.Port), name, strconv.Itoa(keyCount))
	}
}

func redisPy(step string) func(*testing.T, *rig.Node, string) {
	return func(t *testing.T, seed *rig.Node, name string) {
		// Debian's python3-redis is for the system's Python, which may not be first on PATH.
		for _, python := range []string{"/usr/bin/python3", "python3"} {
			if exec.Command(python, "-c", "import redis.cluster").Run() == nil {
				runTool(t, "", python, "testdata/redis_py.py", step, seed.Host, strconv.Itoa(seed.Port), name, strconv.Itoa(keyCount))
				return
			}
		}
		proc.Missing(t, "python3-redis is not installed")
	}
}

// throughCLI sends a command for each key, and returns the replies.
func throughCLI(t *testing.T, seed *rig.Node, cli string, command func(i int) string) []string {
	var input strings.Builder
	for i := range keyCount {
		fmt.Fprintln(&input, command(i))
	}
	var replies []string
	for line := range strings.Lines(runTool(t, input.String(), proc.Tool(t, cli), "-c", "-h", seed.Host, "-p", strconv.Itoa(seed.Port))) {
		if !strings.HasPrefix(line, "-> Redirected") {
			replies = append(replies, strings.TrimSpace(line))
		}
	}
	if len(replies) != keyCount {
		t.Fatalf("%s printed %q", cli, replies)
	}
	return replies
}

func writeCLI(t *testing.T, seed *rig.Node, cli string) {
	for _, reply := range throughCLI(t, seed, cli, func(i int) string { return fmt.Sprintf("SET %s %d", keyOf(cli, i), i) }) {
		if reply != "OK" {
			t.Fatalf("SET gave %q", reply)
		}
	}
}

func readCLI(t *testing.T, seed *rig.Node, cli string) {
	for i, reply := range throughCLI(t, seed, cli, func(i int) string { return "GET " + keyOf(cli, i) }) {
		checkValue(t, i, reply, nil)
	}
}

// runTool returns what a program printed, and ends the test if it fails or hangs.
func runTool(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*proc.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out[max(0, len(out)-4000):])
	}
	return string(out)
}
