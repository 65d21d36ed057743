package troubleshooting_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func tool(t *testing.T, args ...string) (string, error) {
	t.Helper()
	out, err := proc.Operator(t, args...).CombinedOutput()
	return string(out), err
}

func mustTool(t *testing.T, args ...string) string {
	t.Helper()
	out, err := tool(t, args...)
	if err != nil {
		t.Fatalf("%v: %v: %s", args, err, out)
	}
	return out
}

func TestPlantedKeysAreFound(t *testing.T) {
	const hostile, quoted = "evil\x1b[2J\r\n\t\xff", `"evil\\x1b\[2J\\x0d\\x0a\\x09\\xff"`
	c := rig.Run(t, rig.Options{Masters: 2, Replicas: 1})
	ctx, seed := t.Context(), c.Nodes[0].Addr()
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: c.Addrs(), ReadTimeout: time.Minute})
	defer client.Close()
	pipeline := func(fill func(redis.Pipeliner)) {
		pipe := client.Pipeline()
		fill(pipe)
		_, err := pipe.Exec(ctx)
		rig.Check(t, err)
	}
	pipeline(func(pipe redis.Pipeliner) {
		for i := range 20_000 {
			pipe.Set(ctx, "key:"+strconv.Itoa(i), i, 0)
		}
		for i := range 5000 {
			pipe.RPush(ctx, "queue", i)
			pipe.HSet(ctx, "profile", i%3000, strings.Repeat("v", 400))
			pipe.SAdd(ctx, "tags", i%100)
		}
		pipe.Set(ctx, hostile, strings.Repeat("x", 4<<20), 0)
	})

	t.Run("big", func(t *testing.T) {
		match(t, "the ranking", mustTool(t, "bigkeys", seed, "-n", "3"), `^By memory\nMEMORY.*\n`+
			`4\.\d MiB +4,194,304 +string .* `+quoted+`\n1\.\d MiB +3,000 +hash .* profile\n.* queue\n\n`+
			`Collections by length\nMEMORY.*\n.* 5,000 +list .* queue\n.* profile\n.* 100 +set .* tags\n$`)
		master, _ := c.MustShard(t, "profile")
		usage := master.Must(t, "MEMORY", "USAGE", "profile").String()
		match(t, "the node's view", master.Must(t, "TOPKEYS", "MEMORY").String(), `"profile" "slot" :\d+ "type" "hash" "bytes" `+usage+` "length" :3000`)
	})
	t.Run("stock", func(t *testing.T) {
		master, _ := c.MustShard(t, "queue")
		for _, cli := range []string{"redis-cli", "valkey-cli"} {
			out, err := exec.Command(proc.Tool(t, cli), "-h", master.Host, "-p", strconv.Itoa(master.Port), "--bigkeys").CombinedOutput()
			rig.Check(t, err)
			match(t, cli, string(out), `Biggest +list found '?"queue"'? has 5000 items`)
		}
	})
	t.Run("hot", func(t *testing.T) {
		_, replica := c.MustShard(t, "profile")
		reader := replica.Connect(t)
		proc.Eventually(t, "the hot keys", func() error {
			pipeline(func(pipe redis.Pipeliner) {
				for range 1000 {
					for range 20 {
						pipe.Get(ctx, "key:"+strconv.Itoa(rand.N(20_000)))
					}
					pipe.Incr(ctx, "counter")
					pipe.StrLen(ctx, hostile)
				}
			})
			send(t, reader, append([]string{"READONLY"}, slices.Repeat([]string{"EXISTS {profile}replica"}, 1000)...)...)
			for _, n := range c.Nodes { // Only the planted keys may stand out, not those that were filled.
				if strings.Contains(n.Must(t, "TOPKEYS", "HOT").String(), `"queue"`) {
					n.Must(t, "CONFIG", "RESETSTAT")
				}
			}
			out := mustTool(t, "hotkeys", seed, "--count", "3")
			if !strings.Contains(out, " counter\n") || !strings.Contains(out, " {profile}replica\n") || !strings.Contains(out, ` "evil\x1b`) {
				return fmt.Errorf("got %s", out)
			}
			return nil
		})
	})
	t.Run("a dead node", func(t *testing.T) {
		_, replica := c.MustShard(t, "profile")
		replica.Kill()
		out, err := tool(t, "hotkeys", seed)
		if match(t, "the output", out, `(?s)left out:\n`+replica.Addr()); err == nil {
			t.Error("it succeeded")
		}
	})
}

func TestBigKeysOfAStandaloneNodeAreKeptFresh(t *testing.T) {
	s := proc.Run(t, proc.Options{})
	match(t, "the output", mustTool(t, "bigkeys", s.Addr()), `^No keys`)
	replies := send(t, s.Connect(t), "ZADD z 1 a 2 b 3 c 4 d", "XADD x * f v", "BF.MADD bloom a b", "SADD s a b c",
		"TOPKEYS HOT COUNT 0", "TOPKEYS LENGTH COUNT 101", "TOPKEYS MEMORY 5", "MULTI", "TOPKEYS SCAN", "DISCARD")
	match(t, "the refusals", fmt.Sprint(replies), `between 1 and 100.*between 1 and 100.*syntax error.*not allowed inside a transaction`)
	proc.Eventually(t, "a new scan", func() error {
		var got []string
		for _, key := range s.Must(t, "TOPKEYS", "LENGTH").Field("keys").Elems {
			got = append(got, key.Field("key").Text+key.Field("length").String())
		}
		if want := "[z:4 s:3 bloom:2 x:1]"; fmt.Sprint(got) != want {
			return fmt.Errorf("got %v, want %s", got, want)
		}
		return nil
	})
}

func TestSlotStatsAndRedirects(t *testing.T) {
	c := rig.Run(t, rig.Options{Masters: 2, Args: []string{"--cluster-slot-stats-enabled", "yes"}})
	owner, _ := c.MustShard(t, "a")
	other, slot := c.Without(owner)[0], strconv.Itoa(rig.Slot("a"))
	stats := func(n *rig.Node) string {
		return n.Must(t, "CLUSTER", "SLOT-STATS", "ORDERBY", "network-bytes-in", "LIMIT", "1").String()
	}
	send(t, owner.Connect(t), "SET a 1", "GET a", "LPUSH b x")
	// The requests have 27 and 20 bytes, and the replies 5 and 7.
	match(t, "the busiest slot", stats(owner), `:`+slot+` .*"key-count" :1 .*"cpu-usec" :\d+ "network-bytes-in" :47 "network-bytes-out" :12\]`)
	mustTool(t, "move", owner.Addr(), "--slots", slot, "--to", other.Addr())
	mustTool(t, "move", owner.Addr(), "--slots", slot, "--to", owner.Addr())
	match(t, "a slot that has been away", stats(owner), `"network-bytes-in" :0 `)

	send(t, other.Connect(t), "GET a", "GET a")
	match(t, "the redirects, which remove-node waits out", other.Must(t, "INFO", "ERRORSTATS").Info()["errorstat_MOVED"], `^count=2$`)
}
