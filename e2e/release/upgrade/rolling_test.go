package upgrade_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
	"shoal/e2e/internal/wire"
	"shoal/internal/topology"
)

// rolling is a cluster under load, on its way from the last release to this one.
type rolling struct {
	*rig.Cluster
	last, this release
	ledgers    []*traffic.Ledger
}

func TestALoadedClusterIsUpgradedNodeByNode(t *testing.T) {
	t.Parallel()
	last, this := releases(t)
	r := &rolling{Cluster: last.cluster(t, 3, 1), last: last, this: this}
	fillCluster(t, r.Cluster)
	want := sampleOfCluster(t, r.Cluster)
	for _, tag := range rig.Tags {
		ledger, err := traffic.StartLedger(r.Addrs(), tag, proc.Patience)
		rig.Check(t, err)
		t.Cleanup(ledger.Stop)
		r.ledgers = append(r.ledgers, ledger)
	}
	older, newer := r.Nodes[0], r.Nodes[3] // one shard
	other := r.Nodes[1]                    // the master of another

	r.step(t, "the first replica is upgraded", func() { this.install(t, r.Cluster, newer) })
	r.step(t, "status shows both releases", func() { r.wantMixed(t, 1) })
	r.step(t, "the last release hands over to this one", func() { rig.Check(t, r.Promote(newer)) })
	r.step(t, "database 1 is refused, naming a node of the last release", func() {
		reply := setInDatabase1(t, newer)
		if reply.Err() == nil || !slices.ContainsFunc(r.Without(newer), func(n *rig.Node) bool { return strings.Contains(reply.Text, n.ID) }) {
			t.Fatalf("got %v", reply)
		}
	})
	r.step(t, "messages are published between the releases", func() {
		wantDelivery(t, older, newer)
		wantDelivery(t, newer, older)
	})
	r.step(t, "a slot moves to the last release and back", func() {
		moveSlot(t, rig.Tags[0], newer, other)
		moveSlot(t, rig.Tags[0], other, newer)
	})
	r.step(t, "a slot moves key by key to the last release and back", func() {
		moveKeyByKey(t, newer, other)
		moveKeyByKey(t, other, newer)
	})
	r.step(t, "this release is killed", func() { r.kill(t, newer, older) })
	r.step(t, "the last release is killed", func() { r.kill(t, older, newer) })
	for _, n := range []*rig.Node{r.Nodes[4], r.Nodes[5], r.Nodes[1], r.Nodes[2]} {
		r.step(t, n.String()+" is upgraded", func() { this.install(t, r.Cluster, n) })
	}
	r.step(t, "this release leads the voters, and hands over to the last one", func() {
		r.unseat(t, older)
		rig.Check(t, r.Promote(older))
		r.wantMixed(t, 5)
	})
	r.step(t, "the last master is upgraded", func() {
		this.install(t, r.Cluster, older)
		awaitLevels(t, older, this.level, 0)
	})
	r.step(t, "a node goes back", func() {
		last.install(t, r.Cluster, newer)
		awaitLevels(t, older, last.level, 0)
		rig.Check(t, r.Promote(newer))
	})
	r.step(t, "it is upgraded again", func() { this.install(t, r.Cluster, newer) })
	r.step(t, "database 1 works", func() {
		master, _ := r.MustShard(t, rig.Tags[0])
		awaitLevels(t, master, this.level, 0)
		proc.Eventually(t, "it takes a write", func() error { return setInDatabase1(t, master).Err() })
		awaitLevels(t, master, this.level, topology.LevelDatabases)
	})

	for _, ledger := range r.ledgers {
		_, err := ledger.Audit(proc.Patience)
		rig.Check(t, err)
	}
	wantSample(t, want, sampleOfCluster(t, r.Cluster))
	awaitEqualCopies(t, r.Cluster)
}

// step does something, and waits until every ledger is served again.
func (r *rolling) step(t *testing.T, name string, do func()) {
	t.Helper()
	t.Log(time.Now().Format(time.TimeOnly), name)
	do()
	r.awaitWrites(t)
}

func (r *rolling) awaitWrites(t *testing.T) {
	t.Helper()
	for i, ledger := range r.ledgers {
		enough := ledger.Served() + 10
		proc.Eventually(t, "{"+rig.Tags[i]+"} takes writes", func() error {
			if served := ledger.Served(); served < enough {
				return fmt.Errorf("%d of %d are acknowledged", served, enough)
			}
			return nil
		})
	}
}

// kill ends a master, sees its replica take over, and starts it again.
func (r *rolling) kill(t *testing.T, master, replica *rig.Node) {
	t.Helper()
	r.this.awaitHealthy(t, r.Cluster)
	rig.Check(t, master.Expect("role", "master", "INFO", "replication"))
	master.Kill()
	replica.AwaitInfo(t, "role", "master")
	r.awaitWrites(t)
	rig.Check(t, master.Restart())
	r.this.awaitHealthy(t, r.Cluster)
}

// unseat restarts a replica for as long as it leads the voters.
func (r *rolling) unseat(t *testing.T, n *rig.Node) {
	t.Helper()
	for {
		leader, err := r.Leader()
		rig.Check(t, err)
		if leader != n {
			return
		}
		r.last.install(t, r.Cluster, n)
	}
}

func (r *rolling) wantMixed(t *testing.T, upgraded int) {
	t.Helper()
	for _, tool := range []release{r.last, r.this} {
		out, _ := tool.tool("status", r.Nodes[0].Addr())
		for name, nodes := range map[string]int{r.last.name: len(r.Nodes) - upgraded, r.this.name: upgraded} {
			if want := fmt.Sprintf("%s on %d node", name, nodes); !strings.Contains(out, want) {
				t.Errorf("the status of %s lacks %q:\n%s", tool.name, want, out)
			}
		}
	}
}

func setInDatabase1(t *testing.T, n *rig.Node) wire.Reply {
	t.Helper()
	replies, err := n.Connect(t).Pipeline([][]string{{"SELECT", "1"}, {"SET", rig.Tags[0], "v"}})
	rig.Check(t, err)
	return replies[1]
}

func wantDelivery(t *testing.T, from, to *rig.Node) {
	t.Helper()
	for subscribe, publish := range map[string]string{"SUBSCRIBE": "PUBLISH", "SSUBSCRIBE": "SPUBLISH"} {
		subscriber := to.Connect(t)
		_, err := subscriber.Call(subscribe, rig.Tags[0])
		rig.Check(t, err)
		from.Must(t, publish, rig.Tags[0], "news")
		if message, err := subscriber.Receive(); err != nil || !strings.Contains(message.String(), "news") {
			t.Fatalf("%s from %s to %s: got %v, %v", publish, from, to, message, err)
		}
		rig.Check(t, subscriber.Close())
	}
}

func moveSlot(t *testing.T, tag string, from, to *rig.Node) {
	t.Helper()
	m := move.Move{Spelling: move.Valkey, Source: from, Target: to, First: rig.Slot(tag), Last: rig.Slot(tag)}
	proc.Eventually(t, "the move starts", func() error {
		_, err := m.Start() // The target may still be dropping what it last had of the slot.
		return err
	})
	proc.Eventually(t, "the slot has moved", m.Done)
}

// moveKeyByKey moves a slot that the first shard starts with, and that no ledger uses.
func moveKeyByKey(t *testing.T, from, to *rig.Node) {
	t.Helper()
	const key = "{f}moved"
	slot := strconv.Itoa(rig.Slot(key))
	count := from.Must(t, "INCR", key).Text
	to.Must(t, "CLUSTER", "SETSLOT", slot, "IMPORTING", from.ID)
	from.Must(t, "CLUSTER", "SETSLOT", slot, "MIGRATING", to.ID)
	from.Must(t, "MIGRATE", to.Host, strconv.Itoa(to.Port), key, "0", "30000")
	to.Must(t, "CLUSTER", "SETSLOT", slot, "NODE", to.ID)
	from.Must(t, "CLUSTER", "SETSLOT", slot, "NODE", to.ID)
	if got := to.Must(t, "GET", key).Text; got != count {
		t.Fatalf("%s is %q after its move, not %q", key, got, count)
	}
}
