package rebuild_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/internal/commands/dumpcmd"
	"shoal/internal/commands/filtercmd"
	"shoal/internal/commands/hashcmd"
	"shoal/internal/commands/keycmd"
	"shoal/internal/commands/listcmd"
	"shoal/internal/commands/setcmd"
	"shoal/internal/commands/streamcmd"
	"shoal/internal/commands/stringcmd"
	"shoal/internal/commands/zsetcmd"
	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/persistence/rdb"
	"shoal/internal/persistence/rebuild"
	"shoal/slots"
)

var key = []byte("k")

func newEngine(t *testing.T) *engine.Engine {
	return enginetest.NewEngine(t, slices.Concat(stringcmd.Commands(), hashcmd.Commands(), listcmd.Commands(), setcmd.Commands(),
		zsetcmd.Commands(), streamcmd.Commands(), filtercmd.Commands(), keycmd.Commands(), dumpcmd.Commands(nil))...)
}

// run runs lines of commands. A line with a # runs n times, with the numbers from 1.
func run(t *testing.T, e *engine.Engine, n int, lines ...string) {
	t.Helper()
	client := enginetest.NewClient(e)
	for _, line := range lines {
		for i := 1; i == 1 || i <= n && strings.Contains(line, "#"); i++ {
			if reply := client.Do(strings.Split(strings.ReplaceAll(line, "#", strconv.Itoa(i)), " ")...); reply[0] == '-' {
				t.Fatalf("%.60s: %s", line, reply)
			}
		}
	}
}

func withValue(e *engine.Engine, use func(v value.Value, digest rdb.Digest)) {
	tx := e.Keyspace.NewTx()
	tx.Lock(slots.Of(key))
	defer tx.Unlock()
	v, _ := tx.Peek(key)
	use(v, rdb.DigestKey(tx, key))
}

var unkept = regexp.MustCompile(`(seen-time|active-time|radix-tree-keys|radix-tree-nodes|iids-added)\r\n:-?\d+`)

func describe(e *engine.Engine) (text string) {
	withValue(e, func(v value.Value, digest rdb.Digest) { text = fmt.Sprint(v.Type, v.ExpireAt, digest) })
	return text + unkept.ReplaceAllString(enginetest.NewClient(e).Do("XINFO", "STREAM", "k", "FULL", "COUNT", "0"), "")
}

func TestAValueIsRebuiltExactlyByBoundedCommands(t *testing.T) {
	const fill, group, read = "XADD k #-1 f value-# g ", "XGROUP CREATE k g 0", "XREADGROUP GROUP g alice STREAMS k >"
	for name, lines := range map[string][]string{
		"receipt above the last ID": {"XADD k IDMP p m * f v", "XTRIM k MAXLEN 0", "XSETID k 1-0", "XADD k 2-0 f v"},
		"pending above the last ID": {"XADD k 99999999-0 f v", group, read, "XTRIM k MAXLEN 0", "XSETID k 0-1", fill},
		"empty string":              {"SET k "},
		"string":                    {"SET k ", "APPEND k piece-#-of-a-string"},
		"list":                      {"RPUSH k # element-#"},
		"integers":                  {"SADD k #"},
		"set":                       {"SADD k member-#"},
		"hash":                      {"HSET k # 0# field-# #"},
		"sorted set":                {"ZADD k 0.#1 a# #e290 b# -#e-310 c#", "ZADD k inf top -inf bottom 9007199254740993 odd"},
		"stream":                    {fill, "XDEL k 2-1", "XSETID k 99999-5 ENTRIESADDED 123456"},
		"bloom":                     {"BF.RESERVE k 1e-18 2000", "BF.MADD k a# b#"},
		"sparse bloom":              {"BF.RESERVE k 0.2 2000000", "BF.ADD k #"},
		"cuckoo":                    {"CF.RESERVE k 8000 BUCKETSIZE 3 EXPANSION 8", "CF.INSERT k ITEMS a# b# c#", "CF.DEL k b#"},
		"groups": {
			fill, group, "XGROUP CREATE k late $", "XGROUP CREATECONSUMER k g idle", read, "XACK k g 3-1",
			"XCLAIM k g bob 0 2-1 TIME 1234 RETRYCOUNT 7",
		},
		"pending but trimmed": {fill, group, read, "XTRIM k MINID 3"},
		"pending but deleted": {fill, "XADD k 99999-1 f v", group, read, "XDEL k 1-1 3-1 99999-1"},
		"released":            {fill, group, read, "XNACK k g FATAL IDS 2 3-1 1-1", "XNACK k g SILENT IDS 1 2-1", "XDEL k 3-1"},
		"producers":           {"XADD k IDMP p# m * f v", "XADD k IDMPAUTO q * f #", "XTRIM k MAXLEN 2"},
		"all deleted":         {fill, group, read, "XTRIM k MAXLEN 0"},
		"never added to":      {group + " MKSTREAM", "XGROUP CREATECONSUMER k g consumer-#"},
	} {
		for _, n := range []int{4, 6000} {
			t.Run(fmt.Sprint(name, " of ", n), func(t *testing.T) {
				from, to := newEngine(t), newEngine(t)
				run(t, from, n, lines...)
				run(t, to, 1, "RPUSH k old", "EXPIRE k 1000")
				var encoder rebuild.Encoder
				replayer := to.NewReplayer(false)
				for _, expiry := range []string{"PERSIST k", "PEXPIREAT k 99999999999999"} {
					run(t, from, 1, expiry)
					withValue(from, func(v value.Value, _ rdb.Digest) {
						err := encoder.Encode(key, v, func(command []byte) error {
							used, err := replayer.Apply(command)
							if used != len(command) || used > datatype.MaxCommand {
								t.Errorf("ran %d bytes of %d: %.60q", used, len(command), command)
							}
							return err
						})
						if err != nil {
							t.Error(err)
						}
					})
					if got, want := describe(to), describe(from); got != want {
						t.Errorf("got %.900q, want %.900q", got, want)
					}
				}
			})
		}
	}
}

func TestALargeElementTravelsAloneAndAnErrorEndsTheKey(t *testing.T) {
	from, large := newEngine(t), strings.Repeat("x", 2*datatype.MaxCommand)
	run(t, from, 1, "RPUSH k a "+large+" b")
	var got []string
	stop := errors.New("stop")
	withValue(from, func(v value.Value, _ rdb.Digest) {
		err := new(rebuild.Encoder).Encode(key, v, func(command []byte) error {
			if got = append(got, string(command[:2])); len(command) > len(large) {
				return stop
			}
			return nil
		})
		if want := []string{"*2", "*3", "*3"}; !errors.Is(err, stop) || !slices.Equal(got, want) {
			t.Errorf("got %q and %v, want %q and the error", got, err, want)
		}
	})
}
