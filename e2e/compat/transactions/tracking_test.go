package transactions

import (
	"fmt"
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

const dropAll = `>["invalidate" _nil]`

func drop(key string) string { return fmt.Sprintf(`>["invalidate" *[%q]]`, key) }

// tracker opens a connection with tracking on.
func tracker(t *testing.T, s *proc.Server, options string, lines ...string) session {
	t.Helper()
	return open(t, s, append([]string{"HELLO 3", "READONLY", "CLIENT TRACKING ON " + options}, lines...)...)
}

func TestRedirect(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	old, modern, deaf := open(t, s), open(t, s, "HELLO 3"), open(t, s)
	var readers []session
	for _, target := range []session{old, modern, deaf} {
		readers = append(readers, tracker(t, s, "REDIRECT "+target.do("CLIENT ID").Text, "GET k"))
	}
	id := modern.do("CLIENT ID").Text
	old.do("SUBSCRIBE __redis__:invalidate")
	s.Must(t, "SET", "k", "1")
	old.hear(`*["message" "__redis__:invalidate" *["k"]]`)
	modern.hear(drop("k"))
	deaf.expect("PING", "+PONG")
	s.Must(t, "FLUSHALL")
	old.hear(`*["message" "__redis__:invalidate" $nil]`)
	modern.hear(dropAll)

	reader := readers[1]
	reader.expect("CLIENT GETREDIR", ":"+id)
	reader.do("GET k")
	rig.Check(t, modern.Close())
	proc.Eventually(t, "the target has gone", func() error {
		if line := s.Must(t, "CLIENT", "LIST", "ID", id).Text; line != "" {
			return fmt.Errorf("it is listed as %s", line)
		}
		return nil
	})
	s.Must(t, "SET", "k", "2")
	reader.hear(`>["tracking-redir-broken" :` + id + `]`)
	if flags := reader.do("CLIENT TRACKINGINFO").Field("flags").String(); flags != `~["on" "broken_redirect"]` {
		t.Error("the flags are", flags)
	}
}

func TestReadsOfScriptsAreTracked(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	c := tracker(t, s, "", `EVAL_RO "return redis.call('GET', 'read')" 1 declared`)
	s.Must(t, "MSET", "declared", "1", "read", "1")
	c.hear(drop("read"))
	c.expect("PING", "+PONG")
}

func TestTheTableIsBounded(t *testing.T) {
	t.Parallel()
	const limit, keys = 10, 100
	s := standalone(t, "--tracking-table-max-keys", strconv.Itoa(limit))
	c, dropped := tracker(t, s, ""), map[string]bool{}
	for i := range keys {
		rig.Check(t, c.Send("GET", strconv.Itoa(i)))
	}
	for len(dropped) < keys-limit {
		reply, err := c.Receive()
		if rig.Check(t, err); reply.Kind == wire.Push {
			dropped[reply.Elems[1].Elems[0].Text] = true
		}
	}
	s.AwaitInfo(t, "tracking_total_keys", strconv.Itoa(limit))
	s.Must(t, "CONFIG", "SET", "tracking-table-max-keys", "3")
	s.AwaitInfo(t, "tracking_total_items", "3")
	rig.Check(t, c.Close())
	s.AwaitInfo(t, "tracking_clients", "0")
	s.AwaitInfo(t, "tracking_total_keys", "0")
}

func TestPushesComeOnlyBetweenWholeReplies(t *testing.T) {
	t.Parallel()
	s := standalone(t, "--enable-debug-command", "yes")
	s.Must(t, "DEBUG", "SET-ACTIVE-EXPIRE", "0")
	c, writer := tracker(t, s, ""), open(t, s)
	for _, read := range [][][]string{{{"MGET", "x", "y"}}, {{"MULTI"}, {"GET", "x"}, {"GET", "y"}, {"EXEC"}}} {
		for pushes := 0; pushes < 20; {
			writer.do("SET x 1 PX 2 NX")
			writer.do("SET y 1 PX 2 NX")
			for _, command := range read {
				rig.Check(t, c.Send(command...))
			}
			for {
				reply, err := c.Receive()
				if rig.Check(t, err); reply.Kind == wire.Push {
					pushes++
				} else if reply.Kind == wire.Array {
					if len(reply.Elems) != 2 || reply.Elems[0].IsAggregate() || reply.Elems[1].IsAggregate() {
						t.Fatal("a push is inside", reply)
					}
					break
				}
			}
		}
	}
}

func TestTrackingOnAReplica(t *testing.T) {
	t.Parallel()
	master, replica := standalone(t), standalone(t)
	early := tracker(t, replica, "", "GET k")
	follow(t, replica, master)
	early.hear(dropAll)

	c, follower := tracker(t, replica, "", "GET k"), tracker(t, replica, "BCAST PREFIX k")
	master.Must(t, "SET", "k", "1", "PX", "5000")
	c.hear(drop("k"))
	follower.hear(drop("k"))
	rig.Check(t, master.Freeze())
	c.expect("GET k", `"1"`)
	open(t, replica).expect("GET k", `"1"`)
	c.hear(drop("k"))
	follower.hear(drop("k"))
	c.expect("GET k", "_nil")
}

func TestTrackingInACluster(t *testing.T) {
	c := twoShards(t, 1)
	home, replica := c.MustShard(t, first)
	away, _ := c.MustShard(t, second)

	// A missing key too may be written where its slot has gone.
	onMaster, onReplica := tracker(t, home.Server, "", "GET {b}missing", "GET "+alsoFirst), tracker(t, replica.Server, "", "GET {b}missing")
	follower := tracker(t, home.Server, "BCAST")
	moveSlot(t, first, home, away)
	onMaster.hear(drop("{b}missing"))
	onReplica.hear(drop("{b}missing"))
	follower.hear(dropAll)
	onMaster.expect("PING", "+PONG")

	slot := strconv.Itoa(rig.Slot(alsoFirst))
	away.Must(t, "CLUSTER", "SETSLOT", slot, "IMPORTING", home.ID)
	home.Must(t, "CLUSTER", "SETSLOT", slot, "MIGRATING", away.ID)
	onMaster.hear(drop(alsoFirst))
	home.Must(t, "CLUSTER", "SETSLOT", slot, "STABLE")
	away.Must(t, "CLUSTER", "SETSLOT", slot, "STABLE")

	rig.Check(t, c.Promote(replica))
	onMaster.hear(dropAll)
}

func TestAMasterThatLosesItsLeaseEmptiesCaches(t *testing.T) {
	t.Parallel()
	// Alone among three voters, it cannot drop its replicas and so keep the lease.
	c := rig.Run(t, rig.Options{Masters: 1, Replicas: 2})
	master, _ := c.MustShard(t, first)
	client := tracker(t, master.Server, "")
	for _, replica := range c.Without(master) {
		rig.Check(t, replica.Freeze())
	}
	client.hear(dropAll)
}
