// Package local_test runs "shoal cluster local" and scripts/create-cluster.
package local_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// cluster is a command that starts a local cluster, with a place for it.
type cluster struct {
	t       *testing.T
	command []string
	dir     string
	port    int
	size    int
}

func prepare(t *testing.T, size int, command ...string) *cluster {
	t.Helper()
	ports, err := proc.ReservePorts(size)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(ports.Release)
	c := &cluster{t, command, filepath.Join(t.TempDir(), "a cluster"), ports.First, size}
	t.Cleanup(func() { c.must("clean") })
	return c
}

func prepareLocal(t *testing.T, size int) *cluster {
	t.Helper()
	return prepare(t, size, proc.ShoalPath(t), "cluster", "local")
}

func (c *cluster) cmd(args ...string) *exec.Cmd {
	cmd := exec.Command(c.command[0], slices.Concat(c.command[1:], []string{"--dir", c.dir, "--port", strconv.Itoa(c.port)}, args)...)
	cmd.Env = append(cmd.Environ(), "SHOAL_CLUSTER_NODE_TIMEOUT="+rig.Steady[1])
	return cmd
}

func (c *cluster) must(args ...string) {
	c.t.Helper()
	if out, err := c.cmd(args...).CombinedOutput(); err != nil {
		c.t.Fatalf("%v: %v\n%s", args, err, out)
	}
}

func (c *cluster) mustFail(want string, args ...string) {
	c.t.Helper()
	if out, err := c.cmd(args...).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
		c.t.Errorf("%v: got %v and %q, want a failure with %q", args, err, out, want)
	}
}

func (c *cluster) addr(node int) string { return fmt.Sprintf("127.0.0.1:%d", c.port+node) }

// client follows redirects, and retries nothing else.
func (c *cluster) client() *redis.ClusterClient {
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{c.addr(0)}, MaxRedirects: 1, ReadTimeout: proc.Patience})
	c.t.Cleanup(func() { client.Close() })
	return client
}

func (c *cluster) expectStopped() {
	c.t.Helper()
	for node := range c.size {
		if conn, err := net.Dial("tcp", c.addr(node)); err == nil {
			conn.Close()
			c.t.Errorf("%s still listens", c.addr(node))
		}
	}
}

// keys has one in each third of the slots.
var keys = []string{"b", "c", "a"}

func (c *cluster) write() {
	c.t.Helper()
	client := c.client()
	for _, key := range keys {
		if err := client.Set(c.t.Context(), key, key, 0).Err(); err != nil {
			c.t.Fatal(err)
		}
	}
}

func (c *cluster) expectWritten() {
	c.t.Helper()
	client := c.client()
	for _, key := range keys {
		if got, err := client.Get(c.t.Context(), key).Result(); got != key {
			c.t.Errorf("GET %s = %q, %v", key, got, err)
		}
	}
}

func TestScriptStartsStopsAndCleans(t *testing.T) {
	root, err := proc.Root()
	if err != nil {
		t.Fatal(err)
	}
	c := prepare(t, 6, filepath.Join(root, "scripts", "create-cluster"))
	c.must()
	if size, err := c.client().DBSize(t.Context()).Result(); size != 0 || err != nil {
		t.Errorf("a new cluster has %d keys: %v", size, err)
	}
	c.write()

	ranges, err := c.client().ClusterSlots(t.Context()).Result() //nolint:staticcheck // most clients still route by it
	if err != nil || len(ranges) != 3 {
		t.Fatalf("CLUSTER SLOTS = %v, %v", ranges, err)
	}
	for i, first := range []int{0, 5461, 10923} {
		if r := ranges[i]; r.Start != first || len(r.Nodes) != 2 || r.Nodes[0].Addr != c.addr(i) || r.Nodes[1].Addr != c.addr(i+3) {
			t.Errorf("shard %d is %v", i, r)
		}
	}

	c.killNode(0)
	c.must()
	c.expectWritten()

	c.must("stop")
	c.expectStopped()
	c.mustFail("holds a cluster of --masters 3 --replicas 1", "--masters", "2")
	c.must()
	c.expectWritten()

	c.must("clean")
	c.expectStopped()
	if _, err := os.Stat(c.dir); !os.IsNotExist(err) {
		t.Errorf("after clean: %v", err)
	}
}

func (c *cluster) killNode(node int) {
	c.t.Helper()
	file, err := os.Open(filepath.Join(c.dir, strconv.Itoa(c.port+node), "pid"))
	if err != nil {
		c.t.Fatal(err)
	}
	defer file.Close()
	var pid int
	if _, err := fmt.Fscan(file, &pid); err != nil {
		c.t.Fatal(err)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		c.t.Fatal(err)
	}
	proc.Eventually(c.t, "the node to end", func() error {
		return syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	})
}

func TestRunsUntilInterrupted(t *testing.T) {
	c := prepareLocal(t, 2)
	cmd := c.cmd("--masters", "2", "--replicas", "0", "--", "--appendonly", "no")
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	child, err := proc.Spawn(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer child.Kill()
	if line, err := bufio.NewReader(out).ReadString('\n'); !strings.Contains(line, "takes writes") {
		t.Fatalf("first line: %q, %v", line, err)
	}
	c.write()
	if got := c.client().ConfigGet(t.Context(), "appendonly").Val(); got["appendonly"] != "no" {
		t.Errorf("the setting did not reach the nodes: %v", got)
	}
	if err := child.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := child.Wait(); err != nil {
		t.Error(err)
	}
	c.expectStopped()
}

func TestNamesATakenPort(t *testing.T) {
	c := prepareLocal(t, 6)
	for _, port := range []int{c.port + 4, c.port + 2 + proc.BusOffset, c.port + 1 + proc.HTTPOffset, c.port + 3 + proc.ProxyOffset} {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil {
			t.Fatal(err)
		}
		c.mustFail(fmt.Sprintf("port %d is taken", port), "--detach")
		listener.Close()
	}
	c.expectStopped()
}

func TestBadArgumentsLeaveNothingRunning(t *testing.T) {
	c := prepareLocal(t, 6)
	c.mustFail("--masters of 1 or more", "--masters", "0")
	c.mustFail("--port must be between", "--port", "60000")
	c.mustFail("--http-offset must be", "--http-offset", "3")
	c.mustFail("--proxy-offset must be", "--proxy-offset", "1100")
	c.mustFail(`unknown command "halt"`, "halt")
	c.mustFail(`unknown setting "apendonly"`, "--", "--apendonly", "no")
	c.expectStopped()
}

func TestCleanSparesOtherFiles(t *testing.T) {
	c := prepareLocal(t, 1)
	c.must("--detach", "--masters", "1", "--replicas", "0")
	notes := filepath.Join(c.dir, "notes")
	if err := os.WriteFile(notes, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	c.must("clean")
	if left, err := os.ReadDir(c.dir); err != nil || len(left) != 1 || left[0].Name() != "notes" {
		t.Errorf("left %v, %v", left, err)
	}
}
