// Package backup_test runs "shoal cluster backup" and "restore" on real clusters.
package backup_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shoal/e2e/internal/contents"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

var debug = []string{"--enable-debug-command", "yes"}

func cluster(t *testing.T, masters, replicas int) *rig.Cluster {
	t.Helper()
	return rig.Run(t, rig.Options{Masters: masters, Replicas: replicas, Args: debug})
}

// run is a run of the tool.
type run struct {
	*proc.Child
	out, problem bytes.Buffer
}

func start(t *testing.T, args ...string) *run {
	t.Helper()
	return startCommand(t, proc.Operator(t, args...))
}

func startCommand(t *testing.T, cmd *exec.Cmd) *run {
	t.Helper()
	r := &run{}
	cmd.Stdout, cmd.Stderr = &r.out, &r.problem
	var err error
	r.Child, err = proc.Spawn(cmd)
	rig.Check(t, err)
	t.Cleanup(r.Kill)
	return r
}

func (r *run) succeeds(t *testing.T, want string) {
	t.Helper()
	<-r.Exited()
	if err := r.Wait(); err != nil || !strings.Contains(r.out.String(), want) {
		t.Fatalf("want success and %q, got %v:\n%s%s", want, err, &r.out, &r.problem)
	}
}

func (r *run) refuses(t *testing.T, want string) {
	t.Helper()
	<-r.Exited()
	if err, text := r.Wait(), r.problem.String(); err == nil || !strings.Contains(text, want) || strings.Count(text, "\n") != 1 {
		t.Fatalf("want a failure and one line with %q, got %v:\n%s%s", want, err, &r.out, text)
	}
}

// freezeInSnapshot starts a backup and stops it while it is reading a snapshot.
func freezeInSnapshot(t *testing.T, address, dir string) (r *run) {
	t.Helper()
	reading := func() bool {
		temps, _ := filepath.Glob(filepath.Join(dir, "temp-shoal-*"))
		return len(temps) > 0
	}
	proc.Eventually(t, "a backup is caught in a snapshot", func() error {
		r = start(t, "backup", address, dir, "--replace")
		for r.Running() && !reading() {
		}
		if r.Freeze() == nil && reading() {
			return nil
		}
		r.Kill()
		return errors.New("it was too quick")
	})
	return r
}

// send runs commands on the masters of their keys, which come second.
func send(t *testing.T, c *rig.Cluster, commands [][]string) {
	t.Helper()
	view, byOwner := c.Nodes[0].MustView(t), map[string][][]string{}
	for _, command := range commands {
		key := command[1]
		if command[0] == "XGROUP" {
			key = command[2]
		}
		owner := view.Owner(key)
		byOwner[owner] = append(byOwner[owner], command)
	}
	for _, n := range c.Nodes {
		replies, err := n.Connect(t).Pipeline(byOwner[n.ID])
		rig.Check(t, err)
		for _, reply := range replies {
			rig.Check(t, reply.Err())
		}
	}
}

// sample returns keys of every type, small and too large for one command.
func sample(stringKeys int) (commands [][]string) {
	add := func(args ...string) { commands = append(commands, args) }
	for i := range stringKeys {
		add("SET", "key:"+strconv.Itoa(i), strconv.Itoa(i*i))
	}
	add("SET", "binary\x00\r\n\xff", "", "PXAT", year3000)
	add("PFADD", "visitors", "a", "b", "c")
	add("GEOADD", "places", "13.36", "38.11", "Palermo")
	for _, size := range []int{3, 3000} {
		key := func(kind string) string { return fmt.Sprintf("%s:%d", kind, size) }
		list, set, hash, scores := []string{"RPUSH", key("list")}, []string{"SADD", key("set")}, []string{"HSET", key("hash")}, []string{"ZADD", key("zset")}
		for i := range size {
			member := fmt.Sprintf("%050d", i)
			list, set, hash, scores = append(list, member), append(set, member), append(hash, member, "v"), append(scores, fmt.Sprint(float64(i)/7), member)
			add("XADD", key("stream"), fmt.Sprintf("%d-1", i+1), "field", member)
		}
		commands = append(commands, list, set, hash, scores)
		add("XGROUP", "CREATE", key("stream"), "readers", "1-1")
		add("XCLAIM", key("stream"), "readers", "first", "0", "1-1", "FORCE")
		add("SET", key("text"), strings.Repeat("0123456789", size*400))
		for _, kind := range []string{"list", "hash", "text"} {
			add("PEXPIREAT", key(kind), year3000)
		}
	}
	return commands
}

func held(t *testing.T, c *rig.Cluster) map[string]string {
	t.Helper()
	var servers []*proc.Server
	for _, n := range masters(c) {
		servers = append(servers, n.Server)
	}
	return contents.Of(t, servers...)
}

func wantSame(t *testing.T, want, got map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("the keys differ (-want +got):\n%.2000s", diff)
	}
}

func shardFiles(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.rdb")) // The pattern is sound.
	return paths
}

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	rig.Check(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
