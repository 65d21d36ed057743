package caching

import (
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/stampede"
)

func TestAThousandMissesCauseOneLoad(t *testing.T) {
	t.Parallel()
	const clients = 1000
	s := proc.Run(t, proc.Options{})
	// The load lasts until all the others wait for it.
	result, err := stampede.Run(s, clients, "hot", stampede.Leased, func() {
		if err := proc.Poll(proc.Patience, func() error {
			return (&rig.Node{Server: s}).Expect("blocked_clients", strconv.Itoa(clients-1), "INFO", "clients")
		}); err != nil {
			t.Error(err)
		}
	})
	if err != nil || result.Loads != 1 {
		t.Errorf("%d loads, and the error %v", result.Loads, err)
	}
	if misses := s.Must(t, "INFO", "stats").Info()["keyspace_misses"]; misses != strconv.Itoa(clients) {
		t.Errorf("%s misses were counted", misses)
	}
}

func lease(t *testing.T, s *proc.Server, key string) (token string) {
	t.Helper()
	reply := s.Must(t, "GETLEASE", key, "600000", "0")
	if token = reply.Field("lease").Text; token == "" {
		t.Fatalf("%s gave no lease, but %v", s, reply)
	}
	return token
}

// wantVoid checks that a token is refused, both before and after another has been given out.
func wantVoid(t *testing.T, s *proc.Server, key, token string) (next string) {
	t.Helper()
	before := s.Must(t, "SETLEASE", key, token, "stale")
	next = lease(t, s, key)
	if after := s.Must(t, "SETLEASE", key, token, "stale"); !before.Nil || !after.Nil {
		t.Fatalf("%s answered an old token with %v and %v", s, before, after)
	}
	return next
}

func TestATokenDoesNotOutliveARestart(t *testing.T) {
	t.Parallel()
	s := proc.Run(t, proc.Options{})
	token := lease(t, s, "k")
	if open := s.Must(t, "INFO", "clients").Info()["open_leases"]; open != "1" {
		t.Errorf("%q leases are open", open)
	}
	rig.Check(t, s.Restart())
	wantVoid(t, s, "k", token)
}

// While the key is served elsewhere, its first node cannot hear of a deletion.
func TestATokenDoesNotOutliveAHandoverOrAMoveThatIsUndone(t *testing.T) {
	t.Parallel()
	const key = "a"
	c := rig.Run(t, rig.Options{Masters: 2, Replicas: 1})
	master, replica := c.MustShard(t, key)
	other, _ := c.MustShard(t, "b")
	migrate := func(from, to *rig.Node) error {
		return move.Move{Spelling: move.Valkey, Source: from, Target: to, First: rig.Slot(key), Last: rig.Slot(key)}.Run()
	}
	token := lease(t, master.Server, key)
	for _, trip := range []struct {
		to   *rig.Node
		pass func(from, to *rig.Node) error
	}{{other, migrate}, {replica, func(_, to *rig.Node) error { return c.Promote(to) }}} {
		waiter := block(t, master, "GETLEASE", key, "600000", "600000")
		rig.Check(t, trip.pass(master, trip.to))
		if reply, err := waiter.Receive(); err == nil && !strings.HasPrefix(reply.Text, "MOVED") {
			t.Errorf("the waiter got %v", reply)
		}
		c.MustSettle(t)
		wantVoid(t, trip.to.Server, key, token)
		rig.Check(t, trip.pass(trip.to, master))
		c.MustSettle(t)
		token = wantVoid(t, master.Server, key, token)
	}

	master.Must(t, "CONFIG", "SET", "expire-jitter-percent", "50")
	replica.Must(t, "CONFIG", "SET", "expire-jitter-percent", "50")
	master.Must(t, "SETLEASE", key, token, "fresh", "PX", "100000000")
	expiry := master.Must(t, "PEXPIRETIME", key).Text
	rig.Check(t, c.Promote(replica))
	if value, got := replica.Must(t, "GET", key).Text, replica.Must(t, "PEXPIRETIME", key).Text; value != "fresh" || got != expiry {
		t.Errorf("the replica has %q until %s, and the master had it until %s", value, got, expiry)
	}
}

func TestATokenDoesNotOutliveAMasterThatStallsOrCrashes(t *testing.T) {
	t.Parallel()
	const key = "a"
	c := rig.Run(t, rig.Options{Masters: 3, Replicas: 1, Brisk: true})
	first, second := c.MustShard(t, key)
	// A writer's deletion is acknowledged once the successor serves the key.
	deleteOn := func(successor *rig.Node) {
		proc.Eventually(t, "the replica takes over", func() error {
			_, err := successor.Call("DEL", key)
			return err
		})
	}

	token, loader := lease(t, first.Server, key), first.Connect(t)
	rig.Check(t, first.Freeze())
	deleteOn(second)
	rig.Check(t, loader.Send("SETLEASE", key, token, "stale"))
	rig.Check(t, first.Thaw())
	if reply, err := loader.Receive(); err == nil && reply.Text == "OK" {
		t.Error("the deposed master took the token")
	}
	c.MustSettle(t)
	token = wantVoid(t, second.Server, key, token)

	second.Must(t, "SETLEASE", "{a}filled", lease(t, second.Server, "{a}filled"), "kept")
	second.Kill()
	deleteOn(first)
	wantVoid(t, first.Server, key, token)
	if got := first.Must(t, "GET", "{a}filled").Text; got != "kept" {
		t.Errorf("the value that was stored under a lease is %q", got)
	}
}
