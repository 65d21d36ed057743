package sentinel_test

import (
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestTheProxyTakesAnyKeysForAGroup(t *testing.T) {
	g := startGroup(t)
	master := g.master(t)
	conn := proc.Run(t, proc.Options{Seeds: []string{master.Addr()}}).Connect(t)
	use := func() {
		t.Helper()
		expect(t, conn, "MSET a 1 b 2", "+OK")
		expect(t, conn, "RENAME a c", "+OK")
		expect(t, conn, "WATCH b c", "+OK")
		expect(t, conn, "MULTI", "+OK")
		expect(t, conn, "INCR b", "+QUEUED")
		expect(t, conn, "DBSIZE", "+QUEUED")
		expect(t, conn, "EXEC", "*[:3 :2]")
		expect(t, conn, "EVAL return(redis.call('rpush','list',redis.call('get','c'))) 0", ":1")
		expect(t, conn, "BRPOP other list 0", `*["list" "1"]`)
	}
	use()
	master.Kill()
	g.without(master).master(t)
	// A read finds the new master. A write that met the old one's broken link would close the client.
	expect(t, conn, "MGET b c", `*["3" "1"]`)
	use()

	// A proxy whose map is out of date is not served by a replica.
	replica := g.without(master).without(g.without(master).master(t))[0].Connect(t)
	_, err := replica.Call("HELLO", "2", "SHARED")
	rig.Check(t, err)
	if reply, err := replica.Do("GET", "b"); err != nil || reply.Err() == nil {
		t.Errorf("a replica answered %s and %v", reply, err)
	}
}
