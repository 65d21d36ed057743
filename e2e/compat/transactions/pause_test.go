package transactions

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestAPauseCausesNoFailover(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Replicas: 1, Brisk: true})
	master, _ := c.MustShard(t, first)
	client := open(t, master.Server)
	// The replica must also connect anew, and the pause outlasts two node timeouts.
	client.do("MULTI")
	client.do("CLIENT PAUSE 5000 ALL")
	client.do("CLIENT KILL TYPE replica")
	client.expect("EXEC", "*[+OK :1]")
	client.expect("SET "+first+" 1", "+OK")
	c.MustSettle(t)
	if now, _ := c.MustShard(t, first); now != master {
		t.Error("the master is now", now)
	}
}

func TestAPauseHoldsWritesAndExpiry(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	admin := open(t, s, "MULTI", "SET brief 1 PX 1", "CLIENT PAUSE 100000 WRITE", "EXEC")
	writer := open(t, s, "MULTI", "INCR n")
	rig.Check(t, writer.Send("EXEC"))
	proc.Eventually(t, "EXEC waits", func() error {
		if list := admin.do("CLIENT LIST").Text; !strings.Contains(list, "flags=xb") {
			return errors.New(list)
		}
		return nil
	})
	proc.Eventually(t, "the key is hidden", func() error {
		if reply := admin.do("GET brief"); !reply.Nil {
			return fmt.Errorf("it is %s", reply)
		}
		return nil
	})
	admin.expect("DBSIZE", ":1")

	// A shorter pause does not end a longer one.
	admin.do("CLIENT PAUSE 1 WRITE")
	info := admin.do("INFO clients").Info()
	if left, _ := strconv.Atoi(info["paused_timeout_milliseconds"]); left < 1000 || info["paused_actions"] != "write" {
		t.Error("INFO says", info)
	}
	admin.do("CLIENT PAUSE 1 ALL")
	admin.expect("CLIENT UNPAUSE", "+OK")
	writer.hear("*[:1]")
	s.AwaitInfo(t, "expired_keys", "1")
}

func TestAPauseCountsAsBlockedOnlyThoseThatItHolds(t *testing.T) {
	t.Parallel()
	s := standalone(t, "--enable-debug-command", "yes")
	admin, sleeper := open(t, s, "CLIENT PAUSE 100000 WRITE"), open(t, s)
	rig.Check(t, sleeper.Send("DEBUG", "SLEEP", "1"))
	proc.Eventually(t, "a command runs off the loop", func() error {
		if list := admin.do("CLIENT LIST").Text; !strings.Contains(list, "cmd=debug|sleep") {
			return errors.New(list)
		}
		return nil
	})
	if blocked := admin.do("INFO clients").Info()["blocked_clients"]; blocked != "0" {
		t.Error("blocked_clients is", blocked)
	}
	rig.Check(t, open(t, s).Send("SET", "key", "1"))
	s.AwaitInfo(t, "blocked_clients", "1")
}
