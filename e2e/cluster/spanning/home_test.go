// Package spanning tests requests whose keys are on several shards.
package spanning

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// The keys a, b and c are on three shards of three.

// connect opens a connection as a proxy does, with SPAN or REFER.
func connect(t *testing.T, n *rig.Node, mode string) *wire.Conn {
	t.Helper()
	conn := n.Connect(t)
	_, err := conn.Call("HELLO", "2", "SHARED", mode)
	rig.Check(t, err)
	return conn
}

// play runs lines of "request -> start of the reply".
func play(t *testing.T, conn *wire.Conn, lines ...string) {
	t.Helper()
	for _, line := range lines {
		request, want, _ := strings.Cut(line, " -> ")
		args, err := wire.Split(request)
		rig.Check(t, err)
		if got, err := conn.Do(args...); err != nil || !strings.HasPrefix(got.String(), want) {
			t.Fatalf("%s: got %s and %v, want %s", request, got, err, want)
		}
	}
}

func TestAHomeRunsRequestsOnAnyKeys(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Replicas: 1})
	home, _ := c.MustShard(t, "a")
	conn, other := connect(t, home, "SPAN"), connect(t, home, "SPAN")
	play(t, conn,
		"MSET a 1 b 2 c 3 -> +OK", `MGET c a x b -> *["3" "1" $nil "2"]`, "EXISTS a b c d -> :3", "DBSIZE -> :3",
		"MULTI", "INCR a", "INCR b", "LPUSH c x", "MGET a b", "EXEC -> *[:2 :3 -WRONGTYPE",
		"RENAME b d -> +OK", `MGET b d -> *[$nil "3"]`, "RENAME b c -> -ERR no such key",
		`EVAL "redis.call('incr','a') redis.call('incr','c') return #redis.call('keys','*')" 0 -> :3`, `MGET a c -> *["3" "4"]`,
		"WATCH c d -> +OK", "MULTI", "INCR a", "EXEC -> *[:4]", "WATCH c d -> +OK")
	play(t, other, "MSET a 9 c 9")
	play(t, conn, "MULTI", "INCR a", "EXEC -> *nil", `GET a -> "9"`, "FLUSHALL -> +OK", "DBSIZE -> :0", "BLPOP b c 0.05 -> *nil")

	rig.Check(t, conn.Send("BLPOP", "a", "b", "c", "0"))
	home.AwaitInfo(t, "blocked_clients", "1")
	play(t, other, "MULTI", "RPUSH c x y", "SET d 1", "EXEC -> *[:2 +OK]")
	if got, err := conn.Receive(); err != nil || got.String() != `*["c" "x"]` {
		t.Fatal(got, err)
	}

	play(t, connect(t, home, "REFER"), "MGET a b -> -CROSSSLOT",
		`EVAL "redis.call('set','a','half') pcall(redis.call,'get','b') return 1" 1 a -> -CROSSSLOT`, "GET a -> $nil")
}

func TestTransfersKeepTheTotalThroughFailovers(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Replicas: 1, Brisk: true})
	accounts := []string{"a", "b", "c", "d", "e", "f"}
	var transfers atomic.Int64
	var clients sync.WaitGroup
	done, addrs := make(chan struct{}), c.Addrs()
	for i := range 6 {
		clients.Go(func() {
			for random := rand.New(rand.NewPCG(1, uint64(i))); ; {
				select {
				case <-done:
					return
				default:
					transfers.Add(bank(t, addrs[random.IntN(len(addrs))], accounts, random))
				}
			}
		})
	}
	stop := sync.OnceFunc(func() {
		close(done)
		clients.Wait()
	})
	defer stop()
	for _, key := range []string{"a", "b", "c"} {
		before := transfers.Load()
		proc.Eventually(t, "transfers go on", func() error {
			if transfers.Load() < before+200 {
				return errors.New("too few so far")
			}
			return nil
		})
		master, _ := c.MustShard(t, key)
		master.Kill()
		rig.Check(t, master.Restart())
		rig.Check(t, c.Recover())
	}
	stop()
	var reply wire.Reply
	proc.Eventually(t, "the last doubts have ended", func() (err error) {
		home, _ := c.MustShard(t, "a")
		reply, err = connect(t, home, "SPAN").Call(append([]string{"MGET"}, accounts...)...)
		return err
	})
	if total(reply) != 0 {
		t.Error("the accounts hold", reply)
	}
}

// bank makes some transfers at one node, checks the total between them, and counts those that were answered.
func bank(t *testing.T, addr string, accounts []string, random *rand.Rand) (transfers int64) {
	t.Helper()
	conn, err := wire.Dial(addr)
	if err != nil {
		return 0
	}
	defer conn.Close()
	_, err = conn.Call("HELLO", "2", "SHARED", "SPAN")
	for ; err == nil && transfers < 20; transfers++ {
		from, to := accounts[random.IntN(len(accounts))], accounts[random.IntN(len(accounts))]
		transfer := [][]string{{"MULTI"}, {"DECRBY", from, "3"}, {"INCRBY", to, "3"}, {"EXEC"}}
		if random.IntN(2) == 0 {
			transfer = [][]string{{"EVAL", "redis.call('decr', ARGV[1]) redis.call('incr', ARGV[2])", "0", from, to}}
		}
		replies, err := conn.Pipeline(append(transfer, append([]string{"MGET"}, accounts...)))
		if err != nil || replies[len(replies)-1].Err() != nil {
			return transfers
		}
		if seen := replies[len(replies)-1]; total(seen) != 0 {
			t.Error("a reader saw", seen)
		}
	}
	return transfers
}

func total(balances wire.Reply) (sum int) {
	for _, balance := range balances.Strings() {
		n, _ := strconv.Atoi(balance) // a missing account holds nothing
		sum += n
	}
	return sum
}

func TestAKilledScriptLeavesNothingOnAnyShard(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{})
	home, _ := c.MustShard(t, "a")
	conn := connect(t, home, "SPAN")
	play(t, conn, "MSET a 1 b 2 c 3 -> +OK", "MULTI", "DEL c", `EVAL "redis.call('incr','a') redis.call('incr','b') while true do end" 0`)
	rig.Check(t, conn.Send("EXEC"))
	proc.Eventually(t, "the script to be killed", func() error { _, err := home.Call("SCRIPT", "KILL"); return err })
	if got, err := conn.Receive(); err != nil || !strings.HasPrefix(got.String(), "-EXECABORT Transaction discarded because of: Script killed") {
		t.Fatal(got, err)
	}
	play(t, conn, `MGET a b c -> *["1" "2" "3"]`)
}

func TestAScanSeesEveryWriteThatWasAnswered(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{})
	home, _ := c.MustShard(t, "a")
	participant, _ := c.MustShard(t, "b")
	writer, reader := connect(t, home, "SPAN"), participant.Connect(t)
	for range 300 {
		play(t, writer, "MSET a 1 b 1 -> +OK")
		if keys, err := reader.Scan(); !slices.Equal(keys, []string{"b"}) {
			t.Fatal("the scan found", keys, err)
		}
		play(t, writer, "DEL a b -> :2")
		play(t, reader, "DBSIZE -> :0")
	}
}
