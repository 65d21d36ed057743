package spanning

import (
	"errors"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestADeadShardHoldsUpOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Brisk: true, Args: []string{"--cluster-require-full-coverage", "no"}})
	home, _ := c.MustShard(t, "a")
	dead, _ := c.MustShard(t, "b")
	stuck, behind, conn := connect(t, home, "SPAN"), connect(t, home, "SPAN"), connect(t, home, "SPAN")
	rig.Check(t, stuck.Send("BLMOVE", "{a}jobs", "b", "LEFT", "LEFT", "0"))
	home.AwaitInfo(t, "blocked_clients", "1")
	rig.Check(t, behind.Send("BLMOVE", "{a}jobs", "c", "LEFT", "LEFT", "0"))
	home.AwaitInfo(t, "blocked_clients", "2")

	dead.Kill()
	play(t, conn, "WATCH a b -> -TRYAGAIN")
	// Every waiter looks when the routes change, so the element comes after that.
	proc.Eventually(t, "the home knows of the failure", func() error {
		if home.Must(t, "CLUSTER", "INFO").Info()["cluster_slots_fail"] == "0" {
			return errors.New("not yet")
		}
		return nil
	})

	// The WATCH that failed has left nothing for the next user of the connection.
	home.Must(t, "SET", "a", "1")
	play(t, conn, "WATCH {a}other -> +OK", "MULTI", "INCR a", "EXEC -> *[:2]")

	home.Must(t, "RPUSH", "{a}jobs", "x")
	if got, err := behind.Receive(); err != nil || got.Text != "x" {
		t.Fatal("the second waiter got", got, err)
	}
	rig.Check(t, dead.Restart())
	rig.Check(t, c.Recover())
	home.Must(t, "RPUSH", "{a}jobs", "y")
	if got, err := stuck.Receive(); err != nil || got.Text != "y" {
		t.Fatal("the first waiter got", got, err)
	}
}
