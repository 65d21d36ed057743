package spanning

import (
	"strconv"
	"testing"

	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

func TestCommandsWaitForKeysOfSeveralShards(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{})
	home, _ := c.MustShard(t, "a")
	writer, waiting := connect(t, home, "SPAN"), 0
	// A script may use the keys of any one shard.
	write := func(lines ...string) {
		t.Helper()
		for _, line := range lines {
			play(t, writer, `EVAL "return redis.call(unpack(ARGV))" 0 `+line)
		}
	}
	block := func(line string) (hear func(want string)) {
		t.Helper()
		home.AwaitInfo(t, "blocked_clients", strconv.Itoa(waiting))
		conn := connect(t, home, "SPAN")
		args, err := wire.Split(line)
		rig.Check(t, err)
		rig.Check(t, conn.Send(args...))
		waiting++
		home.AwaitInfo(t, "blocked_clients", strconv.Itoa(waiting))
		return func(want string) {
			t.Helper()
			if got, err := conn.Receive(); err != nil || got.String() != want {
				t.Fatalf("%s: got %s and %v, want %s", line, got, err, want)
			}
			waiting--
		}
	}
	const wrongType = "-WRONGTYPE Operation against a key holding the wrong kind of value"

	// Moves between the same two lists do not wait for each other.
	there, back := block("BLMOVE a b LEFT LEFT 0"), block("BRPOPLPUSH b a 0")
	write("RPUSH b x")
	back(`"x"`)
	there(`"x"`)
	write(`LPOP b -> "x"`)

	// Waiters go in the order of their arrival, and go on waiting while a key has another type.
	first, second := block("BRPOP a b c 0"), block("BLMPOP 0 3 c b a LEFT COUNT 5")
	write("SET b text", "RPUSH c x")
	first(`*["c" "x"]`)
	write("RPUSH c y z")
	second(`*["c" *["y" "z"]]`)

	// A move that fails takes nothing.
	failing := block("BLMOVE c b LEFT LEFT 0")
	write("RPUSH c x")
	failing(wrongType)
	play(t, writer, "LMOVE c b LEFT LEFT -> "+wrongType, "MULTI", "RPOPLPUSH c b", "RPOPLPUSH c a", "EXEC -> *["+wrongType+` "x"]`, "FLUSHALL")

	lowest := block("BZPOPMIN a b 0")
	write("ZADD b 2 y 1 x")
	lowest(`*["b" "x" "1"]`)

	// $ means the last entry when the command came.
	write("DEL b", "XADD b 1 f old", "XGROUP CREATE b g $", "XGROUP CREATE c g $ MKSTREAM")
	reader := block("XREAD BLOCK 0 STREAMS a b $ $")
	write("XADD b 2 f new")
	reader(`*[*["b" *[*["2-0" *["f" "new"]]]]]`)
	play(t, writer, "XREADGROUP GROUP g one STREAMS b a > > -> -NOGROUP", `XREADGROUP GROUP g one STREAMS c b > > -> *[*["b" *[*["2-0"`)
	member := block("XREADGROUP GROUP g one BLOCK 0 STREAMS b c > >")
	write("XADD c 3 f v")
	member(`*[*["c" *[*["3-0" *["f" "v"]]]]]`)
	play(t, writer, `XREADGROUP GROUP g two BLOCK 900 CLAIM 100 STREAMS b c > > -> *[*[`)
}
