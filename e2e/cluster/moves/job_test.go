package moves

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

const (
	rateSetting = "cluster-migration-rate-limit"
	// At a crawl, in bytes a second, the ballast takes longer than any test waits.
	crawl       = 16 << 10
	ballastKeys = 1000
	ballastSize = 1 << 10

	// The slots that go to and fro between two shards, and a tag in them.
	firstSlot, lastSlot = 7000, 7999
	movingTag           = "c"
)

// homeTags holds a tag that stays in each of the two shards.
var homeTags = []string{"b", "a"}

// job is a move in a cluster of two shards, and the writes that go on around it.
type job struct {
	t *testing.T
	c *rig.Cluster
	move.Move
	ledgers []*traffic.Ledger
	// plain lists the keys in the slots that no ledger keeps, and that hold padding.
	plain []string
}

var padding = strings.Repeat("x", ballastSize)

// newJob empties a settled cluster, and aims at the shard that lacks the slots.
func newJob(t *testing.T, c *rig.Cluster, spelling move.Spelling) *job {
	t.Helper()
	j := &job{t: t, c: c, Move: move.Move{Spelling: spelling, First: firstSlot, Last: lastSlot}}
	j.aim()
	j.Source.Must(t, "FLUSHALL")
	j.Target.Must(t, "FLUSHALL")
	j.limit(0)
	return j
}

// aim sets the source to the owner of the slots, and the target to the other master.
func (j *job) aim() {
	j.t.Helper()
	j.Source, _ = j.c.MustShard(j.t, movingTag)
	for _, tag := range homeTags {
		if master, _ := j.c.MustShard(j.t, tag); master != j.Source {
			j.Target = master
		}
	}
}

func (j *job) limit(bytesPerSecond int) {
	j.t.Helper()
	j.Source.Must(j.t, "CONFIG", "SET", rateSetting, strconv.Itoa(bytesPerSecond))
}

// pad writes so many keys to the slots, and returns them.
func (j *job) pad(prefix string, count int) []string {
	j.t.Helper()
	keys := j.Keys(prefix, count)
	var commands [][]string
	for _, key := range keys {
		commands = append(commands, []string{"SET", key, padding})
	}
	mustPipeline(j.t, j.Source.Server, commands)
	j.plain = append(j.plain, keys...)
	return keys
}

// startLedgers starts transactions in the slots and in both shards.
func (j *job) startLedgers() {
	j.t.Helper()
	for _, tag := range slices.Concat(homeTags, []string{movingTag}, j.Keys("tag", 1)) {
		ledger, err := traffic.StartLedger(j.c.Addrs(), tag, proc.Patience)
		rig.Check(j.t, err)
		j.t.Cleanup(ledger.Stop)
		j.ledgers = append(j.ledgers, ledger)
	}
	j.awaitService()
}

// awaitService waits until each ledger has had more transactions acknowledged.
func (j *job) awaitService() {
	j.t.Helper()
	for i, ledger := range j.ledgers {
		want := ledger.Served() + 3
		proc.Eventually(j.t, fmt.Sprintf("ledger %d is served", i), func() error {
			return expect("the number of its transactions", min(ledger.Served(), want), want)
		})
	}
}

// startCrawling opens a job that stays in its snapshot until the limit is lifted.
// It returns a server that shows what the target has received, once that is something.
func (j *job) startCrawling() (received *proc.Server) {
	j.t.Helper()
	j.pad("ballast", ballastKeys)
	j.limit(crawl)
	received = follow(j.t, j.Target)
	_, err := j.Start()
	rig.Check(j.t, err)
	proc.Eventually(j.t, "the target has some of the keys", func() error {
		if len(received.Must(j.t, "KEYS", "ballast*").Elems) == 0 {
			return errors.New("it has none")
		}
		return nil
	})
	return received
}

// awaitEnd waits until no node lists an open job.
func (j *job) awaitEnd() {
	j.t.Helper()
	for _, n := range j.c.Nodes {
		proc.Eventually(j.t, "the job has ended", func() error { return j.Spelling.Ended(n) })
	}
}

// finish moves the slots at full speed.
func (j *job) finish() {
	j.t.Helper()
	j.limit(0)
	rig.Check(j.t, j.Run())
	j.awaitService()
}

// awaitDropped waits until the target stores nothing of the slots.
func (j *job) awaitDropped() {
	j.t.Helper()
	stored := follow(j.t, j.Target)
	defer stored.Kill()
	proc.Eventually(j.t, "the target has dropped its copy", func() error {
		return expect("the number of its keys", len(stored.Must(j.t, "KEYS", "ballast*").Elems), 0)
	})
}

// audit stops the writes. It checks their keys, that the slots have one owner, and
// that every node holds exactly its shard's keys, in sight or out of it.
func (j *job) audit() {
	j.t.Helper()
	j.c.MustSettle(j.t)
	want := len(j.plain)
	for _, ledger := range j.ledgers {
		keys, err := ledger.Audit(proc.Patience)
		rig.Check(j.t, err)
		want += keys
	}
	owner, _ := j.c.MustShard(j.t, movingTag)
	var reads [][]string
	for _, key := range j.plain {
		reads = append(reads, []string{"GET", key})
	}
	for i, reply := range mustPipeline(j.t, owner.Server, reads) {
		if reply.Text != padding {
			j.t.Fatalf("%s holds %.40s", j.plain[i], reply)
		}
	}
	for _, n := range j.c.Without(owner) {
		reply, err := n.Do("SET", "{"+movingTag+"}", "stray")
		rig.Check(j.t, err)
		rig.Check(j.t, expect("the reply of "+n.String(), reply.Text, fmt.Sprintf("MOVED %d %s", rig.Slot(movingTag), owner.Addr())))
	}
	shown := 0
	for _, tag := range homeTags {
		shown += j.checkCopies(tag)
	}
	rig.Check(j.t, expect("the number of keys", shown, want))
}

// checkCopies returns the number of a shard's keys, once its master hides none and its replica has the same.
func (j *job) checkCopies(tag string) int {
	j.t.Helper()
	master, replica := j.c.MustShard(j.t, tag)
	stored := follow(j.t, master)
	defer stored.Kill()
	proc.Eventually(j.t, master.String()+" has no copy left over", func() error {
		return expect("the number of keys that it stores", size(j.t, stored), size(j.t, master.Server))
	})
	if replica != nil {
		proc.Eventually(j.t, replica.String()+" equals its master", func() error {
			return errors.Join(
				expect("its digest", replica.Must(j.t, "DEBUG", "DIGEST").Text, stored.Must(j.t, "DEBUG", "DIGEST").Text),
				expect("its size", size(j.t, replica.Server), size(j.t, stored)))
		})
	}
	return size(j.t, stored)
}
