package memory_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

const nearLimit = "OOM command not allowed when memory is near the limit"

func TestWritesAreRefusedBeforeACgroupWouldKill(t *testing.T) {
	for version := 1; version <= 2; version++ {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			t.Parallel()
			wrapper, limitFile := mockCgroup(t, version)
			server := proc.Run(t, proc.Options{Wrapper: wrapper, Args: []string{"--maxmemory-policy", "allkeys-lru"}})
			server.AwaitInfo(t, "memory_limit_source", "cgroup")
			server.AwaitLog(t, fmt.Sprintf("limit=%d source=cgroup", limit))
			stored, refusal := fill(t, server, 2*limit/10_000)
			if !strings.HasPrefix(refusal, nearLimit) || stored*10_000 < limit/2 || info(t, server, "evicted_keys") != 0 {
				t.Fatalf("after %d keys: %q", stored, refusal)
			}
			server.Must(t, "GET", "key:0")
			server.Must(t, "DEL", "key:0")
			server.Must(t, "SAVE")
			peakedBelow(t, server, limit)

			write(t, limitFile, fmt.Sprintln(2*limit))
			server.AwaitInfo(t, "memory_limit", strconv.Itoa(2*limit))
			server.Must(t, "SET", "more", "1")
		})
	}
}

func TestShortCommandsCannotPassTheLimit(t *testing.T) {
	t.Parallel()
	server := runLimited(t)
	conn := server.Connect(t)
	refused(t, conn, nearLimit, "SETRANGE", "s", "400000000", "x")
	refused(t, conn, nearLimit, "SETBIT", "s", "4000000000", "1")
	refused(t, conn, nearLimit, "BITFIELD", "s", "SET", "u8", "4000000000", "1")
	refused(t, conn, "not enough memory", "EVAL", "return #('x'):rep(3e8)", "0")
	server.Must(t, "SETRANGE", "s", "70000000", "x")
	refused(t, conn, nearLimit, "COPY", "s", "copy")
	server.Must(t, "DEL", "s")
	givesBack(t, server, 50*mib)
	refused(t, conn, nearLimit, "EVAL", "local v = ('x'):rep(1e4) for i = 1, 1e5 do redis.call('rpush', 'list', v) end", "0")
	peakedBelow(t, server, limit)
}

func TestAReplyThatCannotFitIsNotBuilt(t *testing.T) {
	t.Parallel()
	server := runLimited(t, "--appendonly", "no")
	conn, value := server.Connect(t), strings.Repeat("x", mib/2)
	for range 140 {
		server.Must(t, "RPUSH", "list", value)
	}
	refused(t, conn, "not enough memory", "EVAL", "return #redis.call('lrange', 'list', 0, -1)", "0")
	if reply, err := conn.Do("LRANGE", "list", "0", "-1"); err == nil {
		t.Errorf("got %.100s, want a closed connection", reply.String())
	}
	if got := server.Must(t, "LRANGE", "list", "0", "3").Strings(); len(got) != 4 {
		t.Errorf("got %d elements of 4", len(got))
	}
	peakedBelow(t, server, limit)
}

func TestACacheEvictsAtTheLimitIfMaxmemoryIsAboveIt(t *testing.T) {
	t.Parallel()
	server := runLimited(t, "--maxmemory", "10gb", "--maxmemory-policy", "allkeys-lru", "--appendonly", "no")
	if stored, refusal := fill(t, server, limit/10_000); refusal != "" || info(t, server, "evicted_keys") == 0 {
		t.Errorf("after %d keys: %q", stored, refusal)
	}
	peakedBelow(t, server, limit)
}

func TestDataThatCannotFitIsNotLoaded(t *testing.T) {
	t.Parallel()
	const small, tooLarge = "64mb", "that the memory limit leaves them"
	master := proc.Run(t, proc.Options{})
	replica := proc.Run(t, proc.Options{Args: []string{"--maxmemory-process", small, "--replicaof", "127.0.0.1", strconv.Itoa(master.Port)}})
	replica.AwaitInfo(t, "master_link_status", "up")
	fill(t, master, 7000)
	proc.Eventually(t, "the replica to say why it cannot follow", func() error {
		if !strings.Contains(replica.Log(), tooLarge) {
			return fmt.Errorf("its log lacks %q", tooLarge)
		}
		return nil
	})
	peakedBelow(t, replica, 64*mib)
	replica.Close()

	master.Must(t, "SAVE")
	for _, appendOnly := range []string{"yes", "no"} {
		master.Args = []string{"--maxmemory-process", small, "--appendonly", appendOnly}
		if err := master.Restart(); err == nil || !strings.Contains(master.LatestLog(), tooLarge) {
			t.Errorf("with appendonly %s, the start gave %v", appendOnly, err)
		}
	}
	master.Args = nil
	if err := master.Restart(); err != nil {
		t.Fatal(err)
	}
	if keys, _ := master.Must(t, "DBSIZE").Int(); keys != 7000 {
		t.Errorf("%d keys are left of 7000", keys)
	}
}

func TestAFrozenReplicaCannotFillItsMaster(t *testing.T) {
	t.Parallel()
	master := runLimited(t, "--appendonly", "no")
	replica := proc.Run(t, proc.Options{Args: []string{"--appendonly", "no", "--replicaof", "127.0.0.1", strconv.Itoa(master.Port)}})
	replica.AwaitInfo(t, "master_link_status", "up")
	if err := replica.Freeze(); err != nil {
		t.Fatal(err)
	}
	for range limit / 10_000 / 100 {
		if _, refusal := fill(t, master, 100); refusal != "" {
			t.Fatal(refusal)
		}
	}
	master.AwaitInfo(t, "connected_slaves", "0")
	peakedBelow(t, master, limit)
}

func TestALimitOnAddressSpaceIsAMemoryLimit(t *testing.T) {
	t.Parallel()
	server := proc.Run(t, proc.Options{Wrapper: []string{proc.Tool(t, "prlimit"), "--as=2000000000"}, Args: []string{"--appendonly", "no"}})
	server.AwaitInfo(t, "memory_limit_source", "address-space")
	if stored, refusal := fill(t, server, 200_000); stored < 1000 || !strings.HasPrefix(refusal, nearLimit) {
		t.Errorf("after %d keys: %q", stored, refusal)
	}
	server.Must(t, "GET", "key:0")
}

func TestALimitThatIsTooLowIsRefused(t *testing.T) {
	t.Parallel()
	server := proc.Prepare(t, proc.Options{Args: []string{"--maxmemory-process", "10mb"}})
	if err := server.Restart(); err == nil || !strings.Contains(server.Log(), "raise it") {
		t.Errorf("the start gave %v", err)
	}
}
