// Package eviction tests real servers at their memory limit.
package eviction

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

const limit = 8 << 20

func startCache(t *testing.T, args ...string) *proc.Server {
	t.Helper()
	args = append(args, "--maxmemory", strconv.Itoa(limit), "--maxmemory-policy", "allkeys-lru", "--enable-debug-command", "yes")
	return proc.Run(t, proc.Options{Program: proc.Shoal, Args: args})
}

func field(t *testing.T, s *proc.Server, name string) int {
	t.Helper()
	n, err := strconv.Atoi(s.Must(t, "INFO").Info()[name])
	if err != nil {
		t.Fatal(name, err)
	}
	return n
}

func must(t *testing.T, conn *wire.Conn, args ...string) wire.Reply {
	t.Helper()
	reply, err := conn.Call(args...)
	if err != nil {
		t.Error(args[0], err)
	}
	return reply
}

func TestTheReplicaAndTheFileFollowEvictionsUnderSnapshots(t *testing.T) {
	t.Parallel()
	master := startCache(t)
	replica := startCache(t, "--replicaof", master.Host+" "+strconv.Itoa(master.Port))
	replica.Must(t, "CONFIG", "SET", "maxmemory", "1")
	var writers sync.WaitGroup
	for writer, size := range []int{100, 1000, 5000, 20_000} {
		conn, value := master.Connect(t), strings.Repeat("x", size)
		writers.Go(func() {
			for i := range 1000 {
				key := fmt.Sprint(writer, ":", i)
				must(t, conn, [][]string{
					{"SET", key, value},
					{"SET", key, value, "EX", "1000"},
					{"HSET", key, "field", value},
					{"EVAL", "return redis.call('rpush', KEYS[1], ARGV[1])", "1", key, value},
				}[i%4]...)
				if i%250 == 0 {
					_, _ = conn.Do("BGSAVE") // one may be running
				}
			}
		})
	}
	writers.Wait()
	proc.Eventually(t, "the limit holds", func() error {
		if used := field(t, master, "used_memory"); used > limit || used < limit*9/10 {
			return fmt.Errorf("%d bytes are used", used)
		}
		return nil
	})
	if peak := field(t, master, "used_memory_peak"); peak < limit*9/10 || field(t, master, "evicted_keys") == 0 {
		t.Errorf("no eviction, or a peak of %d", peak)
	}
	master.Must(t, "CONFIG", "SET", "maxmemory", "0")
	same := func() error {
		if a, b := master.Must(t, "DEBUG", "DIGEST").Text, replica.Must(t, "DEBUG", "DIGEST").Text; a != b {
			return fmt.Errorf("the digests are %s and %s", a, b)
		}
		return nil
	}
	proc.Eventually(t, "the replica has the same keys", same)
	if field(t, replica, "evicted_keys") != 0 {
		t.Error("the replica has evicted")
	}
	want := master.Must(t, "DEBUG", "DIGEST").Text
	master.Kill()
	if err := master.Restart(); err != nil {
		t.Fatal(err)
	}
	if got := master.Must(t, "DEBUG", "DIGEST").Text; got != want {
		t.Error("the append-only file holds other keys")
	}
}

func TestALowerLimitEvictsAndTellsEveryone(t *testing.T) {
	t.Parallel()
	s := startCache(t, "--notify-keyspace-events", "Ee")
	s.Must(t, "SET", "victim", "1")
	listener, cache, watcher := s.Connect(t), s.Connect(t), s.Connect(t)
	must(t, listener, "SUBSCRIBE", "__keyevent@0__:evicted")
	must(t, cache, "HELLO", "3")
	must(t, cache, "CLIENT", "TRACKING", "ON")
	must(t, cache, "GET", "victim")
	must(t, watcher, "WATCH", "victim")
	if keys, _ := s.Must(t, "MEMORY", "STATS").Field("keys.count").Int(); keys != 1 {
		t.Errorf("MEMORY STATS counts %d keys", keys)
	}

	s.Must(t, "CONFIG", "SET", "maxmemory", "1")
	for _, conn := range []*wire.Conn{listener, cache} {
		if push, err := conn.Receive(); err != nil || !strings.Contains(push.String(), "victim") {
			t.Errorf("got %s and %v", push, err)
		}
	}
	must(t, watcher, "MULTI")
	must(t, watcher, "PING")
	if reply := must(t, watcher, "EXEC"); len(reply.Elems) != 0 {
		t.Errorf("EXEC gave %s", reply)
	}
}

func TestAFrozenReplicaCausesNoEviction(t *testing.T) {
	t.Parallel()
	master := startCache(t)
	replica := startCache(t, "--replicaof", master.Host+" "+strconv.Itoa(master.Port))
	conn, value := master.Connect(t), strings.Repeat("x", 64_000)
	write := func(n int) {
		for i := range n {
			must(t, conn, "SET", fmt.Sprint("key", i%105), value) // most of the limit
		}
	}
	write(105)
	must(t, conn, "WAIT", "1", "0")
	if err := replica.Freeze(); err != nil {
		t.Fatal(err)
	}
	write(1000) // The kernel's buffers may take 40 MB of that.
	evicted, used, buffers := field(t, master, "evicted_keys"), field(t, master, "used_memory"), field(t, master, "mem_total_replication_buffers")
	if evicted != 0 || used < limit*9/10 || buffers < 2*limit {
		t.Errorf("%d evictions, with %d bytes of keys and %d of buffers", evicted, used, buffers)
	}
	if err := replica.Thaw(); err != nil {
		t.Fatal(err)
	}
}

func TestTheStockToolFindsTheHotKeyAndTheLargeOne(t *testing.T) {
	t.Parallel()
	cli, s := proc.Tool(t, "redis-cli"), startCache(t)
	conn := s.Connect(t)
	must(t, conn, "CONFIG", "SET", "maxmemory-policy", "allkeys-lfu", "lfu-log-factor", "0", "lfu-decay-time", "0")
	must(t, conn, "SET", "hot", "1")
	must(t, conn, "SET", "large", strings.Repeat("x", 100_000))
	for i := range 50 {
		must(t, conn, "SET", fmt.Sprint("plain", i), "1")
		must(t, conn, "GET", "hot")
	}
	for flag, want := range map[string]string{"--hotkeys": "counter: 55\tkeyname: \"hot\"", "--memkeys": `string found "large"`} {
		out, err := exec.CommandContext(t.Context(), cli, "-h", s.Host, "-p", strconv.Itoa(s.Port), flag).CombinedOutput()
		if err != nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v\n%s", flag, err, out)
		}
	}
}
