package moves

import (
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// A flush after the stream's end would empty the source's copy and not the target's.
func TestAScriptCannotFlushDuringThePause(t *testing.T) {
	c := startWithBystanders(t, twoShards())
	awaitVoters(t, c)
	j := newJob(t, c, move.Valkey)
	home := homeTags[0]
	if master, _ := c.MustShard(t, home); master != j.Source {
		home = homeTags[1]
	}

	release := reachCommit(j)
	proc.Eventually(t, "it is not only slow", func() error { return expect("the state", j.states(j.Source)[j.openID()], "failover-paused") })
	reply, err := j.Source.Do("EVAL", "return redis.call('FLUSHALL')", "1", home)
	release()
	rig.Check(t, err)
	j.awaitEnd()
	if !strings.HasPrefix(reply.Text, "TRYAGAIN") {
		t.Fatalf("the flush gave %s, and the target has %d keys", reply, size(t, j.Target.Server))
	}
	rig.Check(t, j.Done())
	j.audit()
}
