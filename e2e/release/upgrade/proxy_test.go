package upgrade_test

import (
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestTheProxyTakesAnyKeysOnceEveryNodeDoes(t *testing.T) {
	t.Parallel()
	last, this := releases(t)
	c := this.cluster(t, 2, 0)
	old, _ := c.MustShard(t, "a")
	rig.Check(t, old.Terminate())
	last.start(t, old.Server)
	for _, n := range c.Without(old) {
		awaitLevels(t, n, last.level, 0)
	}
	c.MustSettle(t)

	conn := proc.Run(t, proc.Options{Seeds: c.Addrs()}).Connect(t)
	expect := func(line, want string) {
		t.Helper()
		if got, err := conn.Do(strings.Fields(line)...); err != nil || !strings.HasPrefix(got.String(), want) {
			t.Fatalf("%s: got %s and %v, want %s", line, got, err, want)
		}
	}
	expect("MSET a 1 b 2", "+OK")
	expect("DBSIZE", ":2")
	expect("RENAME b a", "-CROSSSLOT")
	expect("EVAL return(redis.call('get','a')) 1 b", "-ERR")

	old.Must(t, "SAVE")
	rig.Check(t, old.Terminate())
	this.start(t, old.Server)
	proc.Eventually(t, "the same client may use any keys", func() error {
		_, err := conn.Call("RENAME", "b", "a")
		return err
	})
	expect("EVAL return(redis.call('get','a')) 1 b", `"2"`)
}
