package changes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/operator/feed"
	"shoal/internal/persistence/rdb"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/slots"
	"shoal/storage"
)

func moveSlot(t *testing.T, tag string, source, target *rig.Node) {
	t.Helper()
	m := move.Move{Spelling: move.Valkey, Source: source, Target: target, First: rig.Slot(tag), Last: rig.Slot(tag)}
	rig.Check(t, m.Run())
}

func masterOf(t *testing.T, c *rig.Cluster, tag string) *rig.Node {
	t.Helper()
	master, _ := c.MustShard(t, tag)
	return master
}

func TestEveryChangeComesOnceThroughFailoversAndMoves(t *testing.T) {
	t.Parallel()
	c, proxies := startCluster(t, rig.Options{Replicas: 1})
	w := startWorkload(t, proxies...)
	w.proceed(t)
	m := startMirror(t, c.Nodes[0].Addr())
	m.catchUp(t)
	since := m.snapshot().Since

	_, heir := c.MustShard(t, "a")
	rig.Check(t, c.Promote(heir))
	w.proceed(t)
	c.MustSettle(t)
	victim := masterOf(t, c, "b")
	victim.Kill()
	c.MustSettle(t)
	w.proceed(t)
	rig.Check(t, victim.Restart())
	c.MustSettle(t)

	home := masterOf(t, c, "a")
	moveSlot(t, "a", home, masterOf(t, c, "b"))
	w.proceed(t)
	c.MustSettle(t)
	moveByKeys(t, "c", masterOf(t, c, "c"), home, func() { w.proceed(t) })
	w.proceed(t)
	c.MustSettle(t)

	// A shard comes and gets a slot while nobody reads, and goes again.
	m.stop()
	added := c.MustAdd(t, 1)[0]
	rig.Check(t, home.Meet(added))
	c.MustSettle(t)
	moveSlot(t, "c", home, added)
	w.proceed(t)
	m.resume()
	m.catchUp(t)
	c.MustSettle(t)
	moveByKeys(t, "c", added, home, func() {})
	m.catchUp(t)
	c.MustSettle(t)
	c.Remove(added)
	home.Must(t, "CLUSTER", "FORGET", added.ID)
	added.Kill()
	w.proceed(t)

	w.stop()
	m.matches(t, proxies[0])
	w.auditMoments(t, m)
	if len(m.gaps) > 0 || !m.progress.Since.Equal(since) {
		t.Errorf("it is whole since %v and not %v, after the gaps %v", m.progress.Since, since, m.reasons())
	}
}

func TestAKeyThatLeavesTheClusterFromAMovingSlotIsDeleted(t *testing.T) {
	t.Parallel()
	c, proxies := startCluster(t, rig.Options{Masters: 2})
	source, target := masterOf(t, c, "a"), masterOf(t, c, "b")
	alone, foreign := proc.Run(t, proc.Options{}), rig.Run(t, rig.Options{Masters: 1}).Nodes[0]
	for _, key := range []string{"{a}alone", "{a}foreign", "{a}stays"} {
		source.Must(t, "SET", key, "value")
	}
	m := startMirror(t, source.Addr())
	m.catchUp(t)
	// The target is spelled as the topology does not have it, so it must be asked who it is.
	moves := [][]string{
		{alone.Host, strconv.Itoa(alone.Port), "{a}alone"},
		{foreign.Host, strconv.Itoa(foreign.Port), "{a}foreign"},
		{target.Host, "0" + strconv.Itoa(target.Port), "{a}stays"},
	}
	moveByKeys(t, "a", source, target, func() {
		for ; len(moves) > 0; moves = moves[1:] {
			proc.Eventually(t, "the key has left", func() error {
				_, err := source.Call(slices.Concat([]string{"MIGRATE"}, moves[0], []string{"0", "10000", "REPLACE"})...)
				return err
			})
		}
	})
	c.MustSettle(t)
	m.matches(t, proxies[0])
	if m.stop(); len(m.gaps) > 0 || len(m.data) != 1 {
		t.Errorf("the feed gives %v, after the gaps %v", m.data, m.reasons())
	}
}

// A snapshot carries the time of the log, which is how a node gets a clock that is ahead.
func putClockAhead(s *proc.Server) error {
	keys := storage.New()
	keys.Clock.Observe(logmark.Time(time.Now().Add(time.Hour).UnixMicro()))
	snapshot, err := keys.Snapshot(context.Background(), nil)
	if err != nil {
		return err
	}
	var file strings.Builder
	err = rdb.Save(context.Background(), &file, snapshot, rdb.SaveOptions{})
	snapshot.Close()
	return errors.Join(err, keys.Close(), os.WriteFile(filepath.Join(s.Dir, "dump.rdb"), []byte(file.String()), 0o600))
}

func TestAClockThatIsAheadBreaksNoOrder(t *testing.T) {
	t.Parallel()
	skewed := false
	c, proxies := startCluster(t, rig.Options{Args: []string{"--appendonly", "no", "--save", ""}, Prepare: func(s *proc.Server) error {
		if skewed {
			return putClockAhead(s)
		}
		return nil
	}})
	m := startMirror(t, c.Nodes[0].Addr())
	m.catchUp(t)
	skewed = true
	ahead, a, b := c.MustAdd(t, 1)[0], masterOf(t, c, "a"), masterOf(t, c, "b")
	rig.Check(t, a.Meet(ahead))
	c.MustSettle(t)
	moveSlot(t, "a", a, ahead)
	ahead.Must(t, "APPEND", "{a}k", "1")
	ahead.Must(t, "APPEND", "{a}stays", "1")
	// No transaction has told the others of its time, and a new reader must get whole all the same.
	fresh := startMirror(t, b.Addr())
	fresh.catchUp(t)
	fresh.stop()
	c.MustSettle(t)

	// Only a client tells the next shard that the key has gone, and the reader sees both logs at once.
	m.stop()
	moveByKeys(t, "a", ahead, b, func() {
		proxies[0].Must(t, "DEL", "{a}k")
		proxies[0].Must(t, "APPEND", "{a}k", "2")
	})
	c.MustSettle(t)
	moveSlot(t, "a", b, a)
	a.Must(t, "APPEND", "{a}k", "3")
	m.resume()
	w := startWorkload(t, proxies...)
	w.proceed(t)
	w.stop()
	m.matches(t, proxies[0])
	if m.stop(); len(m.gaps) > 0 || time.Until(m.times["{a}k"]) < time.Hour/2 {
		t.Errorf("the key's time is %v, after the gaps %v", m.times["{a}k"], m.reasons())
	}
}

func TestOnlyWhatIsMissingIsCopiedAgain(t *testing.T) {
	t.Parallel()
	c, proxies := startCluster(t, rig.Options{})
	a, b := masterOf(t, c, "a"), masterOf(t, c, "b")
	w := startWorkload(t, proxies...)
	m := startMirror(t, c.Nodes[0].Addr())
	// What happens while the mirror is away must be copied again, with those slots only.
	away := func(t *testing.T, happen func(), wanted ...string) {
		t.Helper()
		m.catchUp(t)
		m.stop()
		m.gaps, m.copied = nil, nil
		happen()
		m.resume()
		m.catchUp(t)
		m.stop()
		defer m.resume()
		for _, tag := range rig.Tags {
			has := func(set topology.SlotSet) bool { return set.Has(slots.Slot(rig.Slot(tag))) }
			told := slices.ContainsFunc(m.gaps, func(g *feed.Gap) bool { return has(g.Slots) && !g.Forgotten })
			if want := slices.Contains(wanted, tag); told != want || slices.ContainsFunc(m.copied, has) != want {
				t.Fatalf("slot %s: copies %v after the gaps %v", tag, m.copied, m.reasons())
			}
		}
	}
	overflow := func(n *rig.Node, key string) {
		n.AwaitInfo(t, "shoal_feed_reader0", "") // The log is kept for a reader until its link is seen to be closed.
		n.Must(t, "CONFIG", "SET", "repl-backlog-size", "1")
		for range 3 {
			n.Must(t, "SET", key, strings.Repeat("x", 100<<10))
		}
		n.Must(t, "DEL", key)
		n.Must(t, "CONFIG", "SET", "repl-backlog-size", "10mb")
	}
	away(t, func() { overflow(b, "{b}large") }, "b")
	// The last changes of a slot that has left are in the part of the log that is gone.
	away(t, func() {
		w.proceed(t)
		moveSlot(t, "a", a, b)
		c.MustSettle(t)
		overflow(a, "foo")
	}, "a")
	w.stop()
	m.matches(t, proxies[0])

	// A flush names its shard's slots. One that is half moved cannot be named.
	proxies[0].Must(t, "DEL", account("a"), account("b"), account("c"))
	away(t, func() { b.Must(t, "FLUSHALL") })
	m.matches(t, proxies[0])
	for i := range 3 {
		b.Must(t, "SET", "{a}"+strconv.Itoa(i), "before")
	}
	away(t, func() {
		moved := 0
		moveByKeys(t, "a", b, a, func() {
			if moved++; moved == 2 {
				a.Must(t, "FLUSHALL")
			}
		})
		c.MustSettle(t)
	}, "a")
	m.matches(t, proxies[0])

	// Nobody knows what slots held that a shard has just taken.
	m.stop()
	m.gaps = nil
	m.resume()
	slot := strconv.Itoa(rig.Slot("b"))
	b.Must(t, "SET", "{b}left", "behind")
	a.Must(t, "CLUSTER", "DELSLOTS", slot)
	a.Must(t, "CLUSTER", "ADDSLOTS", slot)
	proc.Eventually(t, "the key is gone from the feed", func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if _, has := m.data["{b}left"]; has || !m.progress.Whole || len(m.gaps) != 1 || !m.gaps[0].Forgotten {
			return fmt.Errorf("after the gaps %v", m.reasons())
		}
		return nil
	})
}
