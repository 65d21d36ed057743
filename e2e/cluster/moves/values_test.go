package moves

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
	"shoal/e2e/internal/wire"
)

// In these lines @ stands for a prefix with the hash tag.
var creations = []string{
	`SET @string "\x00\xff\r\n"`, `SET @empty ""`, "SET @integer -12", "SETBIT @bitmap 3000000 1", "PFADD @sketch a b c",
	"RPUSH @list a 1 b", "HSET @hash a 1 b 2", "SADD @integers 1 2 -3", "SADD @set a b",
	"ZADD @zset 0.1 a -inf b inf c 1e300 d 3.0000000000000004 e", "GEOADD @places 13.361389 38.115556 Palermo",
	"XADD @stream 1-1 a 1", "XADD @stream 2-1 b 2", "XADD @stream 3-1 c 3", "XADD @stream 4-1 d 4",
	"XGROUP CREATE @stream readers 0", "XGROUP CREATECONSUMER @stream readers idle",
	"XREADGROUP GROUP readers busy COUNT 3 STREAMS @stream >", "XDEL @stream 2-1", "XGROUP CREATE @drained readers $ MKSTREAM",
	"HSETEX @fields EX 5000 FIELDS 2 1 a 2 b", "HSET @fields 3 c",
	"BF.MADD @bloom a b", "BF.INSERT @bigbloom CAPACITY 1000000 ITEMS a b c", "CF.INSERT @cuckoo CAPACITY 1000000 ITEMS a a b c d e f",
}

// changes run while the snapshot is on its way, and must take effect exactly once.
var changes = []string{
	"APPEND @string more", "INCRBY @integer 5", "SETBIT @bitmap 7 1", "PFADD @sketch d", "LPUSH @list z", "LMOVE @biglist @list LEFT RIGHT",
	"HINCRBY @hash a 1", "HINCRBYFLOAT @bighash 7 0.1", "SPOP @bigset 10", "SMOVE @set @integers a", "ZINCRBY @bigzset 0.1 7",
	"XADD @stream * e 5", "XACK @stream readers 1-1", "XREADGROUP GROUP readers late COUNT 1 STREAMS @stream >",
	"RENAME @places @renamed", "COPY @bighash @copy", "DEL @empty", "PEXPIRE @zset 1000000", "PERSIST @hash",
	"HEXPIRE @fields 7000 FIELDS 1 3", "HPERSIST @fields FIELDS 1 1", "HPEXPIRE @bighash 9000000 FIELDS 1 3",
	"SUNIONSTORE @union @set @bigset", "SET @fleeting x PX 1", "BF.ADD @bigbloom d", "CF.ADD @cuckoo b", "CF.DEL @cuckoo a",
}

func spell(t *testing.T, prefix string, lines []string) (commands [][]string) {
	for _, line := range lines {
		command, err := wire.Split(strings.ReplaceAll(line, "@", prefix))
		rig.Check(t, err)
		commands = append(commands, command)
	}
	return commands
}

// large returns commands for a value of each type that no one command of a stream holds.
func large(prefix string, elements int) [][]string {
	list, set, hash, zset := []string{"RPUSH", prefix + "biglist"}, []string{"SADD", prefix + "bigset"}, []string{"HSET", prefix + "bighash"}, []string{"ZADD", prefix + "bigzset"}
	var stream [][]string
	for n := range elements {
		text := strconv.Itoa(n)
		list, set, hash, zset = append(list, "item"+text), append(set, "member"+text), append(hash, text, text), append(zset, text+".1", text)
		stream = append(stream, []string{"XADD", prefix + "bigstream", "*", "n", text})
	}
	return append(stream, append(list, strings.Repeat(padding, 100)), set, hash, zset,
		[]string{"HEXPIRE", prefix + "bighash", "6000", "FIELDS", "1", "2"})
}

// describe returns all that clients can tell of the keys with the moving tag.
func describe(t *testing.T, s *proc.Server) map[string]string {
	described := map[string]string{}
	for _, key := range s.Must(t, "KEYS", "{"+movingTag+"}*").Strings() {
		reads := [][]string{{"TYPE", key}, {"PEXPIRETIME", key}, {"DEBUG", "DIGEST-VALUE", key}}
		if strings.HasSuffix(key, "fields") || strings.HasSuffix(key, "bighash") {
			reads = append(reads, []string{"HPEXPIRETIME", key, "FIELDS", "3", "1", "2", "3"})
		}
		if s.Must(t, "TYPE", key).Text == "stream" {
			reads = append(reads, []string{"XINFO", "GROUPS", key})
			info := s.Must(t, "XINFO", "STREAM", key, "FULL")
			for _, field := range []string{"last-generated-id", "max-deleted-entry-id", "entries-added", "recorded-first-entry-id"} {
				described[key] += info.Field(field).String()
			}
			for _, group := range info.Field("groups").Elems {
				described[key] += group.Field("pending").String()
			}
		}
		described[key] += fmt.Sprint(mustPipeline(t, s, reads))
	}
	return described
}

func TestEveryValueArrivesExactAndSurvivesARestart(t *testing.T) {
	c := start(t, twoShards("--appendonly", "yes"))
	j := newJob(t, c, move.Redis)
	for _, prefix := range []string{"{c}still:", "{c}changed:", "{c}expiring:"} {
		mustPipeline(t, j.Source.Server, append(spell(t, prefix, creations), large(prefix, 10_000)...))
	}
	for _, key := range j.Source.Must(t, "KEYS", "{c}expiring:*").Strings() {
		j.Source.Must(t, "PEXPIRE", key, "1000000")
	}
	j.startCrawling().Kill()
	mustPipeline(t, j.Source.Server, spell(t, "{c}changed:", changes))
	mustPipeline(t, j.Source.Server, spell(t, "{c}expiring:", changes))
	// The target's file is rewritten while it hides a part of the keys.
	j.Target.Must(t, "BGREWRITEAOF")
	proc.Eventually(t, "the rewrite has ended", func() error { return j.Target.Expect("aof_rewrite_in_progress", "0", "INFO", "persistence") })
	proc.Eventually(t, "the fleeting keys have gone", func() error {
		return expect("their number", len(j.Source.Must(t, "KEYS", "*fleeting").Elems), 0)
	})
	want := describe(t, j.Source.Server)
	compare := func(when string) {
		t.Helper()
		owner, _ := c.MustShard(t, movingTag)
		got := describe(t, owner.Server)
		for key := range want {
			if got[key] != want[key] {
				t.Errorf("%s, %s is\n%s, want\n%s", when, key, got[key], want[key])
			}
		}
		rig.Check(t, expect(when+", the number of keys", j.checkCopies(homeTags[0])+j.checkCopies(homeTags[1]), len(want)+len(j.plain)))
	}
	j.limit(0)
	proc.Eventually(t, "the slots have moved", j.Done)
	c.MustSettle(t)
	compare("after the move")

	for _, n := range c.Nodes {
		n.Kill()
	}
	rig.Check(t, c.RestartAll())
	c.MustSettle(t)
	compare("after a restart")
}

func TestAHashOfMillionsMovesWithoutAFailover(t *testing.T) {
	const fields, batch = 2_000_000, 1000
	c := start(t, twoShards("--cluster-node-timeout", "4000", "--appendonly", "no"))
	j := newJob(t, c, move.Valkey)
	conn := j.Source.Connect(t)
	for first := 0; first < fields; first += batch {
		command := []string{"HSET", "{c}hash"}
		for n := first; n < first+batch; n++ {
			command = append(command, strconv.Itoa(n), "v")
		}
		_, err := conn.Call(command...)
		rig.Check(t, err)
	}
	writers := traffic.StartPairs(c.Addrs(), proc.Patience, movingTag, homeTags[0], homeTags[1])
	defer writers.Stop()
	_, err := j.Start()
	rig.Check(t, err)
	rig.Check(t, proc.Poll(5*proc.Patience, j.Done))
	felt, err := writers.Finish()
	if err != nil || felt.Writes == 0 || felt.Errors > 0 || felt.Lost > 0 {
		t.Errorf("the writers felt %+v, %v", felt, err)
	}
	rig.Check(t, expect("HLEN", j.Target.Must(t, "HLEN", "{c}hash").Text, strconv.Itoa(fields)))
	for _, n := range []*rig.Node{j.Source, j.Target} {
		rig.Check(t, n.Expect("role", "master", "INFO", "replication"))
	}
}
