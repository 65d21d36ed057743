// Package tier tests values on disk: data that is larger than memory, and a disk that is
// full, slow or damaged. The differential and chaos tests keep some nodes' values there too.
package tier

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shoal/e2e/internal/contents"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

const (
	maxMemory = 8 << 20
	valueSize = 4000
)

var (
	debug = []string{"--enable-debug-command", "yes", "--save", ""}
	small = slices.Concat(debug, []string{"--maxmemory", strconv.Itoa(maxMemory), "--tier-max-size", "256mb"})
	cold  = slices.Concat(debug, proc.Cold)
)

func keyOf(i int) string { return "key:" + strconv.Itoa(i) }

func valueOf(i int) string {
	value := make([]byte, valueSize)
	_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8), byte(i >> 16)}).Read(value)
	return string(value)
}

// each sends a command for each number in a range, and returns the replies.
func each(t *testing.T, s *proc.Server, from, to int, command func(i int) []string) (all []wire.Reply) {
	t.Helper()
	conn := s.Connect(t)
	defer conn.Close()
	for from < to {
		var batch [][]string
		for ; from < to && len(batch) < 200; from++ {
			batch = append(batch, command(from))
		}
		replies, err := conn.Pipeline(batch)
		rig.Check(t, err)
		all = append(all, replies...)
	}
	return all
}

func set(i int) []string { return []string{"SET", keyOf(i), valueOf(i)} }
func get(i int) []string { return []string{"GET", keyOf(i)} }

func fill(t *testing.T, s *proc.Server, keys int) {
	t.Helper()
	for _, reply := range each(t, s, 0, keys, set) {
		rig.Check(t, reply.Err())
	}
}

func verify(t *testing.T, s *proc.Server, from, to int) {
	t.Helper()
	for i, reply := range each(t, s, from, to, get) {
		if reply.Text != valueOf(from+i) {
			t.Fatalf("%s is %.200s", keyOf(from+i), reply)
		}
	}
}

func info(t *testing.T, s *proc.Server, field string) int {
	t.Helper()
	n, err := strconv.Atoi(s.Must(t, "INFO").Info()[field])
	rig.Check(t, err)
	return n
}

// awaitCold returns once every value is in a segment's file.
func awaitCold(t *testing.T, s *proc.Server) {
	t.Helper()
	proc.Eventually(t, "all values are on disk", func() error {
		keys := 0
		for _, line := range s.Must(t, "INFO", "keyspace").Info() {
			var n int
			_, _ = fmt.Sscanf(line, "keys=%d", &n)
			keys += n
		}
		if got := info(t, s, "tier_keys"); got != keys {
			return fmt.Errorf("%d of %d are", got, keys)
		}
		missing := info(t, s, "tier_segments_size")
		for _, path := range segments(t, s) {
			if file, err := os.Stat(path); err == nil {
				missing -= int(file.Size())
			}
		}
		if missing > 0 {
			return fmt.Errorf("%d bytes are yet to be written", missing)
		}
		return nil
	})
}

func segments(t *testing.T, s *proc.Server) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.Dir, "tier", "*.segment"))
	rig.Check(t, err)
	return paths
}

func follow(t *testing.T, replica, master *proc.Server) {
	t.Helper()
	replica.Must(t, "REPLICAOF", master.Host, strconv.Itoa(master.Port))
	replica.AwaitInfo(t, "master_link_status", "up")
}

func refused(t *testing.T, s *proc.Server, want string, command ...string) {
	t.Helper()
	if reply, err := s.Call(command...); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("%.40q gives %.40s, %v; want %q", command, reply, err, want)
	}
}

func TestDataLargerThanMemoryOutlastsEveryCopy(t *testing.T) {
	t.Parallel()
	const keys = 5 * maxMemory / valueSize
	s, replica := proc.Run(t, proc.Options{Args: small}), proc.Run(t, proc.Options{Args: small})
	fill(t, s, keys)
	digest := s.Must(t, "DEBUG", "DIGEST").Text
	holds := func(s *proc.Server, after string) {
		t.Helper()
		if got := s.Must(t, "DEBUG", "DIGEST").Text; got != digest {
			t.Fatalf("the data differs after %s", after)
		}
		if peak := info(t, s, "used_memory_peak"); peak > maxMemory+maxMemory/8 {
			t.Errorf("it used %d bytes for %s", peak, after)
		}
	}
	rig.Check(t, s.Restart())
	holds(s, "loading the log")
	s.Must(t, "BGREWRITEAOF")
	s.AwaitInfo(t, "aof_rewrite_in_progress", "0")
	follow(t, replica, s)
	holds(replica, "a full sync")
	if n := info(t, s, "tier_warmed_values"); n != 0 {
		t.Errorf("a rewrite and a sync warmed %d values", n)
	}

	// The first keys were loaded in no order, so most are cold on both.
	const hot = 300
	proc.Eventually(t, "the replica holds in memory what its master reads", func() error {
		verify(t, s, 0, hot)
		if warmed := info(t, replica, "tier_warmed_values"); warmed < hot/2 {
			return fmt.Errorf("it has warmed %d values", warmed)
		}
		return nil
	})
	replica.Close()

	s.Must(t, "DEBUG", "RELOAD")
	if s.Must(t, "DEBUG", "DIGEST").Text != digest || info(t, s, "used_memory") > maxMemory+maxMemory/8 {
		t.Error("DEBUG RELOAD changed the data, or left it in memory")
	}
	rig.Check(t, s.Restart())
	holds(s, "loading a snapshot")
	verify(t, s, 0, keys)
	if rig.Check(t, s.Terminate()); len(segments(t, s)) > 0 {
		t.Error("a stop left segments")
	}
}

func TestCommandsCannotTell(t *testing.T) {
	t.Parallel()
	s, warm := proc.Run(t, proc.Options{Args: cold}), proc.Run(t, proc.Options{Args: debug})
	both := func(t *testing.T, lines ...string) {
		t.Helper()
		var commands [][]string
		for _, line := range lines {
			args, err := wire.Split(line)
			rig.Check(t, err)
			commands = append(commands, args)
		}
		awaitCold(t, s)
		got, err := s.Connect(t).Pipeline(commands)
		rig.Check(t, err)
		want, err := warm.Connect(t).Pipeline(commands)
		rig.Check(t, err)
		for i := range got {
			if got[i].String() != want[i].String() || got[i].Err() != nil {
				t.Errorf("%.60s gives %.200s, want %.200s", lines[i], got[i], want[i])
			}
		}
	}
	const build = `for i = 1, 1500 do
		redis.call('HSET', 'hash', 'f' .. i, i) redis.call('SADD', 'set', 'm' .. i) redis.call('ZADD', 'zset', i / 3, 'm' .. i)
		redis.call('RPUSH', 'list', 'element ' .. i) redis.call('XADD', 'stream', i .. '-1', 'f', i)
		redis.call('BF.ADD', 'bloom', i) redis.call('CF.ADD', 'cuckoo', i)
	end`
	both(t, "EVAL "+strconv.Quote(build)+" 0", "SETRANGE blob 100000 end", "RPUSH few 3 1 2", "MSET w1 30 w2 20 w3 10 a 1 b 2 c 3",
		"XGROUP CREATE stream g 0", "XREADGROUP GROUP g c COUNT 3 STREAMS stream >", "HPEXPIREAT hash 99999999999999 FIELDS 1 f7")

	t.Run("without a read", func(t *testing.T) {
		awaitCold(t, s)
		before := info(t, s, "tier_reads")
		both(t, "EXISTS hash a", "TYPE zset", "TTL list", "PEXPIREAT set 99999999999999", "PERSIST set", "TOUCH stream", "SET b 4 XX KEEPTTL", "SETNX a 0",
			"DEL c", "MEMORY USAGE w1", "SCAN 0 COUNT 1000 TYPE hash", "WATCH blob", "MULTI", "SET w3 10", "EXISTS bloom", "EXEC")
		if reads := info(t, s, "tier_reads") - before; reads != 0 {
			t.Errorf("they took %d", reads)
		}
	})
	t.Run("large values", func(t *testing.T) {
		both(t, "HGET hash f9", "HPEXPIRETIME hash FIELDS 2 f7 f8", "SCARD set", "ZRANGE zset 5 9 WITHSCORES", "LINDEX list 700", "XPENDING stream g",
			"BF.EXISTS bloom 77", "CF.COUNT cuckoo 77", "GETRANGE blob -5 -1", "OBJECT ENCODING set", "SORT few BY w* GET hash->f*")
		both(t, "HDEL hash f1", "SREM set m1", "ZPOPMIN zset", "LPOP list", "XACK stream g 1-1", "BF.ADD bloom x", "CF.DEL cuckoo 5", "APPEND blob !",
			"RENAME w1 w4", "COPY zset copy", "MOVE w2 1")
		both(t, "MULTI", "SELECT 1", "GET w2", "SWAPDB 0 1", "INCR a", "SWAPDB 0 1", "EXEC")
	})
	t.Run("a script that is undone", func(t *testing.T) {
		awaitCold(t, s)
		s.Must(t, "CONFIG", "SET", "busy-reply-threshold", "10")
		conn := s.Connect(t)
		rig.Check(t, conn.Send("EVAL", `redis.call('DEL', 'set') redis.call('SET', 'a', 'x') redis.call('EXPIRE', 'list', 5)
			redis.call('HSET', 'hash', 'f2', 'x') redis.call('SET', 'done', redis.call('ZCARD', 'zset')) while true do end`, "0"))
		proc.Eventually(t, "the script is killed", func() error {
			_, err := s.Call("SCRIPT", "KILL")
			return err
		})
		if reply, err := conn.Receive(); err != nil || reply.Err() == nil {
			t.Fatalf("it ended with %s, %v", reply, err)
		}
	})
	if diff := cmp.Diff(contents.Of(t, warm), contents.Of(t, s)); diff != "" {
		t.Errorf("the data differs:\n%.2000s", diff)
	}
	t.Run("waiters keep their order", func(t *testing.T) {
		first, second := s.Connect(t), s.Connect(t)
		s.Must(t, "RPUSH", "destination", "old")
		awaitCold(t, s)
		rig.Check(t, first.Send("BLMOVE", "queue", "destination", "LEFT", "LEFT", "0"))
		s.AwaitInfo(t, "blocked_clients", "1")
		rig.Check(t, second.Send("BLPOP", "queue", "0"))
		s.AwaitInfo(t, "blocked_clients", "2")
		if keys, _ := s.Must(t, "DBSIZE").Int(); info(t, s, "tier_keys") != int(keys) { // database 1 has a key too
			t.Error("the destination is on disk")
		}
		s.Must(t, "RPUSH", "queue", "one", "two")
		if reply, err := first.Receive(); reply.Text != "one" {
			t.Errorf("the first got %s, %v", reply, err)
		}
		awaitCold(t, s)
	})
	t.Run("fields expire", func(t *testing.T) {
		s.Must(t, "HSET", "all", "a", "1")
		s.Must(t, "HSET", "some", "a", "1", "b", "2")
		for _, key := range []string{"all", "some", "hash"} {
			s.Must(t, "HPEXPIRE", key, "500", "FIELDS", "2", "a", "f2")
		}
		s.AwaitInfo(t, "expired_fields", "3")
		if got := fmt.Sprint(s.Must(t, "EXISTS", "all"), s.Must(t, "HLEN", "some"), s.Must(t, "HLEN", "hash")); got != ":0 :1 :1498" {
			t.Errorf("got %s", got)
		}
	})
}

func TestEvictionBeginsWhenTheDiskIsFullToo(t *testing.T) {
	t.Parallel()
	const share, fit = 32 << 20, (32<<20/4*3 + maxMemory) / valueSize
	s := proc.Run(t, proc.Options{Args: slices.Concat(small, []string{"--appendonly", "no", "--tier-max-size", strconv.Itoa(share)})})
	replies := each(t, s, 0, fit, set)
	stored := slices.IndexFunc(replies, func(r wire.Reply) bool { return r.Err() != nil })
	if stored < fit*9/10 || !strings.HasSuffix(replies[stored].Text, "the disk holds all that 'tier-max-size' allows.") {
		t.Fatalf("it took %d values of about %d, and then said %s", stored, fit, replies[max(0, stored)])
	}
	verify(t, s, 0, stored)

	s.Must(t, "CONFIG", "SET", "maxmemory-policy", "allkeys-random")
	for _, reply := range each(t, s, fit, 3*fit, set) {
		rig.Check(t, reply.Err())
	}
	if keys, _ := s.Must(t, "DBSIZE").Int(); keys < fit*9/10 || keys > fit || info(t, s, "tier_segments_size") > share {
		t.Errorf("%d keys are left of about %d, in %d bytes", keys, fit, info(t, s, "tier_segments_size"))
	}
}

func TestItIsTurnedOnAndOffWhileItRuns(t *testing.T) {
	t.Parallel()
	const keys = 2 * maxMemory / valueSize
	s := proc.Run(t, proc.Options{Args: slices.Concat(debug, []string{"--appendonly", "no"})})
	fill(t, s, keys)
	s.AwaitInfo(t, "tier_state", "off")
	refused(t, s, "at least 32mb", "CONFIG", "SET", "tier-max-size", "1mb")
	s.Must(t, "CONFIG", "SET", "tier-max-size", "64mb", "maxmemory", strconv.Itoa(maxMemory), "maxmemory-policy", "allkeys-lru")
	proc.Eventually(t, "it is within maxmemory", func() error {
		if used := info(t, s, "used_memory"); used > maxMemory {
			return fmt.Errorf("it uses %d bytes", used)
		}
		return nil
	})
	if _, err := proc.Start(proc.Options{Args: slices.Concat(small, []string{"--tier-dir", filepath.Join(s.Dir, "tier")})}); err == nil || !strings.Contains(err.Error(), "give each its own tier-dir") {
		t.Errorf("a second node in the same tier-dir: %v", err)
	}
	s.Must(t, "CONFIG", "SET", "tier-max-size", "0", "maxmemory", "0")
	verify(t, s, 0, keys)
	s.AwaitInfo(t, "tier_segments", "0")
}
