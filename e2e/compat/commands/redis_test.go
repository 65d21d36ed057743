package commands

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// againstRedis sends Shoal and Redis the same commands, on the keys r0 to r2, and compares
// the replies as show gives them. A replica of each program must then hold what Shoal does.
func againstRedis(t *testing.T, replicas []proc.Program, next func(differential.Dice) []string, show func([]string, wire.Reply) string, read ...string) {
	t.Helper()
	args := []string{"--repl-diskless-sync-delay", "0", "--stream-node-max-entries", "4"}
	shoal, redis := proc.Run(t, proc.Options{Args: args}), proc.Run(t, proc.Options{Program: proc.Redis, Args: args})
	var copies []*proc.Server
	for _, program := range replicas {
		copies = append(copies, follower(t, program, shoal))
	}
	d := differential.Dice{Rand: rand.New(rand.NewPCG(1, 2))}
	for _, protocol := range []string{"2", "3"} {
		commands := [][]string{{"HELLO", protocol}}
		for range 3000 {
			commands = append(commands, next(d))
		}
		ours, ourErr := shoal.Connect(t).Pipeline(commands)
		theirs, theirErr := redis.Connect(t).Pipeline(commands)
		if ourErr != nil || theirErr != nil {
			t.Fatal(ourErr, theirErr)
		}
		for i := 1; i < len(commands); i++ {
			if got, want := show(commands[i], ours[i]), show(commands[i], theirs[i]); got != want {
				t.Fatalf("after %q:\n%q\nshoal: %.600s\nredis: %.600s", commands[max(0, i-8):i], commands[i], got, want)
			}
		}
	}
	for _, replica := range copies {
		for _, key := range []string{"r0", "r1", "r2"} {
			awaitAlike(t, replica, shoal, show, strings.Fields(strings.Replace(strings.Join(read, " "), "KEY", key, 1))...)
		}
	}
}

func follower(t *testing.T, program proc.Program, master *proc.Server) *proc.Server {
	t.Helper()
	replica := proc.Run(t, proc.Options{Program: program, Args: []string{"--replicaof", master.Host, strconv.Itoa(master.Port)}})
	proc.Eventually(t, "the first sync is done", func() error {
		if reply, err := replica.Call("INFO", "replication"); err != nil || reply.Info()["master_link_status"] != "up" {
			return fmt.Errorf("the link is down: %w", err)
		}
		return nil
	})
	return replica
}

func awaitAlike(t *testing.T, a, b *proc.Server, show func([]string, wire.Reply) string, read ...string) {
	t.Helper()
	proc.Eventually(t, "the copy is the same", func() error {
		got, gotErr := a.Call(read...)
		want, wantErr := b.Call(read...)
		if got, want := fmt.Sprint(show(read, got), gotErr), fmt.Sprint(show(read, want), wantErr); got != want {
			return fmt.Errorf("%s has %s\n%s has %s", a, got, b, want)
		}
		return nil
	})
}

func whole(_ []string, r wire.Reply) string { return r.String() }

func redisKey(d differential.Dice) string { return "r" + d.Between(0, 2) }

func sometimesDamaged(d differential.Dice, command []string) []string {
	if d.Chance(0.1) {
		return d.Damage(command)
	}
	return command
}

func TestStringsOfRedis(t *testing.T) {
	againstRedis(t, []proc.Program{proc.Valkey}, func(d differential.Dice) []string {
		number := func() string {
			return d.Pick(d.Between(-50, 50), d.Between(-50, 50), d.Between(-50, 50), "2.5", "inf", "-1e4932", "9223372036854775807", "-9223372036854775808")
		}
		switch d.IntN(8) {
		case 0:
			return []string{"SET", redisKey(d), d.Pick(number(), number(), "", d.Bytes(d.IntN(9000)))}
		case 1:
			sources := d.Repeat(1, 4, func() []string { return []string{redisKey(d)} })
			return sometimesDamaged(d, append([]string{"BITOP", d.Pick("DIFF", "DIFF1", "ANDOR", "ONE"), redisKey(d)}, sources...))
		case 2, 3:
			return []string{d.Pick("GET", "GET", "PEXPIRETIME", "DEL"), redisKey(d)}
		}
		return sometimesDamaged(d, d.Options([]string{"INCREX", redisKey(d)}, 0.3, d.Pick("BYINT ", "BYFLOAT ")+number(), "LBOUND "+number(), "UBOUND "+number(),
			"SATURATE", d.Pick("ENX", "SATURATE"), d.Pick("PERSIST", "PXAT 1", "EX 0", "EXAT "+d.Between(4e9, 5e9), "PXAT "+d.Between(4e12, 5e12))))
	}, whole, "GET", "KEY")
}

func TestAggregateCount(t *testing.T) {
	againstRedis(t, []proc.Program{proc.Valkey}, func(d differential.Dice) []string {
		if d.Chance(0.5) {
			return []string{"ZADD", redisKey(d), d.Pick("inf", d.Between(-5, 5)), d.Between(0, 9)}
		}
		command := d.Pick("ZUNION", "ZINTER", "ZUNIONSTORE "+redisKey(d), "ZINTERSTORE "+redisKey(d)) + " 2 " + redisKey(d) + " " + redisKey(d) + " AGGREGATE COUNT"
		return d.Options(strings.Fields(command), 0.5, "WITHSCORES", "WEIGHTS 0.1 "+d.Pick("inf", "-3", "7"))
	}, whole, "ZRANGE", "KEY", "0", "-1", "WITHSCORES")
}

var (
	// Clock readings, and the idle times that follow a claimed entry's fields or a pending one's consumer.
	streamTimes = regexp.MustCompile(`:1\d{12}\b|(\]|"[abc]") :\d+( :\d+\])`)
	// Redis's and Valkey's guesses differ at how much a group has read.
	streamProgress = regexp.MustCompile(`"(entries-read|lag)" [^ \]}]+`)
)

func withoutTimes(_ []string, r wire.Reply) string {
	text := streamProgress.ReplaceAllString(localStreamFields.ReplaceAllString(r.String(), ""), "")
	return streamTimes.ReplaceAllString(text, "$1$2")
}

func TestStreamsOfRedis(t *testing.T) {
	last := 0
	againstRedis(t, []proc.Program{proc.Shoal, proc.Redis}, func(d differential.Dice) []string {
		key, group, references := "r"+d.Between(0, 1), d.Pick("g", "h"), d.Pick("KEEPREF", "DELREF", "ACKED")
		id := func() []string { return []string{strconv.Itoa(max(1, last-d.IntN(25)))} }
		some := d.Repeat(1, 5, id)
		ids, threshold := fmt.Sprint("IDS ", len(some), " ", strings.Join(some, " ")), d.Pick("MAXLEN "+d.Between(0, 20), "MAXLEN ~ "+d.Between(0, 20), "MINID "+id()[0])
		var command []string
		switch d.IntN(16) {
		case 0:
			return []string{"XGROUP", "CREATE", key, group, "0", "MKSTREAM"}
		case 1, 2:
			return append(d.Options([]string{"XREADGROUP", "GROUP", group, d.Pick("a", "b")}, 0.6, "COUNT "+d.Between(0, 4), "CLAIM "+d.Pick("0", "5000000")), "STREAMS", key, ">")
		case 3:
			command = d.Options(strings.Fields("XDELEX "+key+" "+ids), 0.8, references)
		case 4, 5:
			command = strings.Fields("XACKDEL " + key + " " + group + " " + references + " " + ids)
		case 6:
			command = d.Options(strings.Fields("XNACK "+key+" "+group+" "+d.Pick("SILENT ", "FAIL ")+ids), 0.3, "FORCE", "RETRYCOUNT "+d.Between(-1, 5))
		case 7:
			return strings.Fields("XTRIM " + key + " " + threshold + " " + references)
		case 8:
			return append([]string{"XACK", key, group}, some...)
		case 9:
			return strings.Fields(d.Pick("XINFO STREAM "+key+" FULL COUNT 0", "XPENDING "+key+" "+group+" - + 99", "XPENDING "+key+" "+group, "XAUTOCLAIM "+key+" "+group+" c 5000000 -"))
		default:
			last++
			return append(d.Options([]string{"XADD", key}, 0.1, threshold+" "+references, "NOMKSTREAM"), strconv.Itoa(last), "f", "v")
		}
		return sometimesDamaged(d, command)
	}, withoutTimes, "XINFO", "STREAM", "KEY", "FULL", "COUNT", "0")
}

// extendStream gives the stream s receipts and released entries, and returns the IDs of two messages.
func extendStream(t *testing.T, server *proc.Server) (named, hashed string) {
	t.Helper()
	do := func(line string) string { return server.Must(t, strings.Fields(line)...).Text }
	do("XGROUP CREATE s g 0 MKSTREAM")
	do("XCFGSET s IDMP-DURATION 5000 IDMP-MAXSIZE 2")
	do("XADD s IDMP p forgotten * f 0")
	named, hashed = do("XADD s IDMP p m * f 1"), do("XADD s IDMPAUTO p * f 2 g 3")
	do("XADD s IDMP p m * f 1")
	last := do("XADD s * f 4")
	do("XREADGROUP GROUP g a STREAMS s >")
	do("XNACK s g FATAL IDS 1 " + last)
	do("XNACK s g SILENT IDS 1 " + hashed)
	do("XDELEX s DELREF IDS 1 " + named)
	return named, hashed
}

func TestExtendedStreamsBetweenPeers(t *testing.T) {
	describe := strings.Fields("XINFO STREAM s FULL")
	for _, pair := range [][2]proc.Program{{proc.Redis, proc.Shoal}, {proc.Shoal, proc.Redis}, {proc.Shoal, proc.Shoal}} {
		t.Run(fmt.Sprint(pair[0], " to ", pair[1]), func(t *testing.T) {
			source := proc.Run(t, proc.Options{Program: pair[0], Args: []string{"--repl-diskless-sync-delay", "0"}})
			target := follower(t, pair[1], source)
			named, hashed := extendStream(t, source)
			check := func(way string, server *proc.Server) {
				awaitAlike(t, server, source, withoutTimes, describe...)
				server.Must(t, "REPLICAOF", "NO", "ONE")
				for line, want := range map[string]string{"XADD s IDMP p m * f 1": named, "XADD s IDMPAUTO p * g 3 f 2": hashed} {
					if got := server.Must(t, strings.Fields(line)...).Text; got != want {
						t.Errorf("by %s: %s gave %s, and first %s", way, line, got, want)
					}
				}
				info := server.Must(t, describe...).String()
				claimed := server.Must(t, strings.Fields("XREADGROUP GROUP g b CLAIM 5000000 STREAMS s >")...).String()
				if !strings.Contains(info, `"idmp-duration" :5000 "idmp-maxsize" :2 "pids-tracked" :1 "iids-tracked" :2`) || !strings.Contains(info, `"nacked-count" :2`) ||
					!regexp.MustCompile(`"4"\] :\d+ :9223372036854775807\].*"3"\] :\d+ :0\]`).MatchString(claimed) {
					t.Errorf("by %s: %s, of which CLAIM took %s", way, info, claimed)
				}
			}
			check("the log", target)
			target.Must(t, "RESTORE", "s", "0", source.Must(t, "DUMP", "s").Text, "REPLACE")
			check("DUMP", target)
			check("a snapshot", follower(t, pair[1], source))
		})
	}
}

func TestValkeyTakesAnExtendedStream(t *testing.T) {
	shoal := proc.Run(t, proc.Options{Args: []string{"--rdb-format", "valkey"}})
	extendStream(t, shoal)
	shoal.Must(t, "SAVE")
	valkey := proc.Prepare(t, proc.Options{Program: proc.Valkey, Args: []string{"--appendonly", "no"}})
	if err := os.Link(filepath.Join(shoal.Dir, "dump.rdb"), filepath.Join(valkey.Dir, "dump.rdb")); err != nil {
		t.Fatal(err)
	} else if err := valkey.Restart(); err != nil {
		t.Fatal(err)
	}
	claim := strings.Fields("XAUTOCLAIM s g b 5000000 -")
	if got, want := valkey.Must(t, claim...), shoal.Must(t, claim...); got.String() != want.String() || len(want.Elems[1].Elems) != 2 {
		t.Errorf("Valkey claims %s, and Shoal %s", got, want)
	}
}

func TestClaimWaitsForAnEntryToBeIdle(t *testing.T) {
	shoal := proc.Run(t, proc.Options{})
	for _, line := range []string{"XGROUP CREATE s g 0 MKSTREAM", "XADD s 1 f v", "XREADGROUP GROUP g a STREAMS s >"} {
		shoal.Must(t, strings.Fields(line)...)
	}
	entry := shoal.Must(t, strings.Fields("XREADGROUP GROUP g b CLAIM 150 BLOCK 0 STREAMS s >")...).Elems[0].Elems[1].Elems[0]
	if idle, _ := entry.Elems[2].Int(); entry.Elems[0].Text != "1-0" || idle < 150 {
		t.Errorf("claimed %s", entry)
	}
}
