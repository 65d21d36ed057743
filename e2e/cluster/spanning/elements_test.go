package spanning

import (
	"testing"

	"shoal/e2e/internal/rig"
)

func TestLargeValuesStayOnTheirShards(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{})
	home, _ := c.MustShard(t, "a")
	large, _ := c.MustShard(t, "b")
	conn := connect(t, home, "SPAN")
	play(t, large.Connect(t), `EVAL "for i = 1, 1000 do `+
		`redis.call('rpush', '{b}list', i) redis.call('sadd', '{b}set', i) redis.call('zadd', '{b}zset', i, i) `+
		`redis.call('geoadd', '{b}geo', i / 10, 0, i) redis.call('xadd', '{b}stream', i, 'f', 'v') end" 1 {b}list`)
	play(t, conn, "MSET {b}text x {c}text y", `EVAL "return redis.call('sadd', '{a}few', 7, 'x')" 0`)
	play(t, conn,
		`LMOVE {b}list {a}list LEFT LEFT -> "1"`, `RPOPLPUSH {a}list {b}list -> "1"`, `BRPOP {a}list {b}list 0 -> *["{b}list" "1000"]`,
		`ZMPOP 2 a {b}zset MIN -> *["{b}zset"`, "SMOVE {b}set {c}set 1 -> :1", `SINTER {b}set {a}few -> *["7"]`, `SDIFF {a}few {b}set -> *["x"]`,
		`ZINTER 3 {b}zset {b}set {a}few WITHSCORES -> *["7" "9"]`, "ZRANGESTORE a {b}zset 0 2 -> :3",
		"GEOSEARCHSTORE a {b}geo FROMMEMBER 500 BYRADIUS 12 km STOREDIST -> :3", `XREAD STREAMS c {b}stream 0 999 -> *[*["{b}stream" *[*["1000-0"`,
		"EXISTS {b}list a -> :2", "MSETNX {b}text 1 c 1 -> :0", "SUNIONSTORE {b}zset {a}few -> :2", "RENAME {c}text {b}list -> +OK", "DEL {b}set a -> :2")
	if dumps := large.Must(t, "INFO", "commandstats").Info()["cmdstat_dump"]; dumps != "" {
		t.Error("values have been copied:", dumps)
	}
	play(t, conn, "RENAME {b}geo a -> +OK")
	if large.Must(t, "INFO", "commandstats").Info()["cmdstat_dump"] == "" {
		t.Error("a copy does not count as a DUMP, so this test would miss one")
	}
}
