package stringcmd

import (
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"shoal/internal/commands/keycmd"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/slots"
)

type session struct {
	*enginetest.Client
	engine *engine.Engine
	t      *testing.T
}

func start(t *testing.T) session {
	e := enginetest.NewEngine(t, append(Commands(), keycmd.Commands()...)...)
	return session{enginetest.NewClient(e), e, t}
}

func (s session) expect(request, want string) string {
	s.t.Helper()
	got := s.Do(strings.Fields(request)...)
	if !strings.HasPrefix(got, want) {
		s.t.Fatalf("%s: got %q, want %q", request, got, want)
	}
	return got
}

const granted = "*2\r\n$5\r\nlease\r\n"

func tokenOf(reply string) string { return strings.Fields(reply)[4] }

// wait has another client block in GETLEASE, and returns a function that awaits its reply.
func (s session) wait(request string) func() string {
	s.t.Helper()
	reply, task := enginetest.NewClient(s.engine).Start(strings.Fields(request)...)
	if task == nil {
		s.t.Fatalf("%s gave %q at once", request, reply)
	}
	return func() string {
		task.Run()
		return string(task.Reply.Buf)
	}
}

func TestOneLoadsWhileTheOthersWait(t *testing.T) {
	s := start(t)
	token := tokenOf(s.expect("GETLEASE k 60000 0", granted))
	s.expect("GETLEASE k 60000 0", "*-1")
	s.expect("GETLEASE k 60000 1", "*-1")
	waiter, log := s.wait("GETLEASE k 60000 60000"), s.engine.Log.NewReader()
	s.expect("GETEX k EX 100", "$-1")
	s.expect("SETLEASE k wrong v", "$-1")
	s.expect("SETLEASE k "+token+" v PX 0", "-ERR invalid expire time")
	s.expect("SETLEASE k "+token+" v", "+OK")
	s.expect("SETLEASE k "+token+" w", "$-1")
	if got := waiter(); got != "*2\r\n$5\r\nvalue\r\n$1\r\nv\r\n" || s.engine.CacheLeases.Len() != 0 {
		t.Errorf("the waiter got %q, and %d leases are left", got, s.engine.CacheLeases.Len())
	}
	if got := string(log.Peek()); got != "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1\r\nv\r\n" {
		t.Errorf("the log holds %q", got)
	}
}

func TestALeaseThatEndsGoesToTheNextWaiter(t *testing.T) {
	for _, ending := range []string{
		"DEL k", "UNLINK k", "GETDEL k", "DELEX k", "DELIFEQ k v", "EXPIRE k 0", "SET k v PXAT 1", "GETEX k PXAT 1", "SET k v XX", "SET k v IFEQ old",
	} {
		s := start(t)
		token := tokenOf(s.expect("GETLEASE k 60000 0", granted))
		first, second := s.wait("GETLEASE k 1 60000"), s.wait("GETLEASE k 60000 60000")
		s.expect(ending, "")
		s.expect("SETLEASE k "+token+" old", "$-1")
		// The first waiter's lease runs out.
		short, long := first(), second()
		s.expect("SETLEASE k "+tokenOf(short)+" late", "$-1")
		s.expect("SETLEASE k "+tokenOf(long)+" v", "+OK")
	}
}

func TestAWriteOrAChangeOfRoleVoidsALease(t *testing.T) {
	s := start(t)
	token := tokenOf(s.expect("GETLEASE k 60000 0", granted))
	s.expect("SET k new", "+OK")
	s.expect("RENAME k elsewhere", "+OK")
	s.expect("SETLEASE k "+token+" old", "$-1")

	token = tokenOf(s.expect("GETLEASE flushed 60000 0", granted))
	waiter := s.wait("GETLEASE flushed 60000 60000")
	s.expect("FLUSHALL", "+OK")
	s.expect("SETLEASE flushed "+token+" old", "$-1")
	s.expect("SETLEASE flushed "+tokenOf(waiter())+" new", "+OK")

	token = tokenOf(s.expect("GETLEASE other 60000 0", granted))
	s.engine.Control.SetRole(true, false)
	s.engine.Control.SetRole(false, false)
	s.expect("SETLEASE other "+token+" old", "$-1")
}

// The replies are Redis 8.8's.
func TestComparisonsThatOnlyRedisHas(t *testing.T) {
	s := start(t)
	for _, line := range []string{
		"SET a 3 IFNE 1 -> +OK", "SET a 4 IFNE 3 -> $-1", "DIGEST a -> $16\r\n7324dc1e7e9474f0",
		"SET a 3 IFDEQ 7324DC1E7E9474F0 -> +OK", "SET a 4 IFDNE 7324dc1e7e9474f0 -> $-1", "SET a 4 IFDEQ 0 -> -ERR must be exactly 16",
		"DELEX a IFEQ -> -ERR wrong number", "DELEX a PX 1 -> -ERR Invalid condition", "DELEX none FOO 1 -> :0",
		"DELEX a IFNE 3 -> :0", "DELEX a IFEQ 3 -> :1", "DIGEST a -> $-1",
	} {
		request, want, _ := strings.Cut(line, " -> ")
		s.expect(request, want)
	}
}

func TestJitterShortensAllButLocksAndAbsoluteTimes(t *testing.T) {
	s := start(t)
	if err := s.engine.Settings.Set(config.Pair{Name: "expire-jitter-percent", Value: "20"}); err != nil {
		t.Fatal(err)
	}
	const day = 86_400
	for request, jittered := range map[string]bool{
		"SET k v EX 86400": true, "SETEX k 86400 v": true, "EXPIRE k 86400": true, "GETEX k EX 86400": true,
		"SET k v IFEQ v EX 86400": false, "SET new v NX EX 86400": false,
	} {
		shortest := day
		for range 50 {
			s.expect("SET k v", "+OK")
			s.expect("DEL new", ":")
			s.expect(request, "")
			left, _ := strconv.Atoi(strings.Trim(s.expect("TTL "+strings.Fields(request)[1], ":"), ":\r\n"))
			if shortest = min(shortest, left); left > day {
				t.Fatalf("%s left %d s", request, left)
			}
		}
		if shortest < day*79/100 || jittered != (shortest < day*95/100) {
			t.Errorf("%s left %d s at least", request, shortest)
		}
	}
	s.expect("EXPIREAT k 4000000000", ":1")
	s.expect("EXPIRETIME k", ":4000000000")
}

func TestAWaitForTheSlotDoesNotShortenAnExpiryTime(t *testing.T) {
	s := start(t)
	holder := s.engine.Keyspace.NewTx()
	holder.Lock(slots.Of([]byte("lock")))
	reply, released := s.wait("SET lock mine NX PX 60000"), make(chan int64, 1)
	time.AfterFunc(50*time.Millisecond, func() {
		released <- time.Now().UnixMilli()
		holder.Unlock()
	})
	reply()
	expireAt, _ := strconv.ParseInt(strings.Trim(s.expect("PEXPIRETIME lock", ":"), ":\r\n"), 10, 64)
	if life := expireAt - <-released; life < 60000 {
		t.Errorf("the lock lasts %d ms", life)
	}
}

// Nobody fills the key, so each caller gets its lease only when another's runs out.
func TestNoWaiterMissesTheEndOfALease(t *testing.T) {
	s := start(t)
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			c := enginetest.NewClient(s.engine)
			for range 100 {
				if got := c.Do("GETLEASE", "k", "1", "30000"); !strings.HasPrefix(got, granted) {
					t.Errorf("got %q", got)
					return
				}
			}
		})
	}
	callers.Wait()
}

func TestLeasesAreBounded(t *testing.T) {
	s := start(t)
	for _, times := range []string{"0 0", "86400001 0", "1 -1", "1 86400001", "soon 0"} {
		s.expect("GETLEASE k "+times, "-ERR")
	}
	long := strings.Repeat("k", 8<<20)
	for n := range 16 {
		got := s.Do("GETLEASE", long+strconv.Itoa(n), "600000", "0")
		if strings.HasPrefix(got, "-ERR too many leases") != (n == 15) {
			t.Fatalf("lease %d: got %q", n, got)
		}
	}
	s.expect("FLUSHALL", "+OK")
	if got := s.Do("GETLEASE", long, "1", "0"); !strings.HasPrefix(got, granted) {
		t.Errorf("after a flush: got %q", got)
	}
}

func TestAComparisonIsLoggedAsItsEffect(t *testing.T) {
	s := start(t)
	log := s.engine.Log.NewReader()
	for _, request := range []string{"SET k a IFNE b", "SET k b IFEQ a KEEPTTL", "SET k c IFEQ a", "DELEX k IFEQ a", "DELIFEQ k b"} {
		s.expect(request, "")
	}
	const want = "*3 $3 SET $1 k $1 a *4 $3 SET $1 k $1 b $7 KEEPTTL *2 $3 DEL $1 k "
	if got := strings.ReplaceAll(string(log.Peek()), "\r\n", " "); got != want {
		t.Errorf("the log holds %q", got)
	}
}
