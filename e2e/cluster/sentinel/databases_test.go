package sentinel_test

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestDatabasesOutlastAFailover(t *testing.T) {
	g := startGroup(t, "--databases", "32")
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: name, SentinelAddrs: g.sentinels(), DB: 31})
	defer client.Close()
	set := func(key string) {
		proc.Eventually(t, "the client writes", func() error { return client.Set(t.Context(), key, "31", 0).Err() })
	}
	old := g.master(t)
	set("before")
	conn := old.Connect(t)
	for _, step := range [][2]string{
		{"SELECT 32", "out of range"}, {"SELECT 1", "OK"}, {"MSET a 1 b 1", "OK"}, {"MOVE a 2", ":1"}, {"COPY b c DB 2", ":1"},
		{"SWAPDB 2 3", "OK"}, {"FLUSHDB", "OK"}, {`EVAL "redis.call('SELECT', 3) return redis.call('INCR', 'c')" 0`, ":2"},
	} {
		expect(t, conn, step[0], step[1])
	}

	old.Kill()
	g.without(old).master(t)
	set("after")
	rig.Check(t, old.Restart())
	g.master(t)
	set("last")
	for _, m := range g {
		conn := m.Connect(t)
		for _, step := range [][2]string{
			{"DBSIZE", ":0"}, {"SELECT 1", "OK"}, {"DBSIZE", ":0"}, {"SELECT 3", "OK"}, {"MGET a b c", `["1" $nil "2"]`},
			{"SELECT 31", "OK"}, {"MGET before after", `["31" "31"]`},
		} {
			expect(t, conn, step[0], step[1])
		}
	}
}
