package moves

import (
	"errors"
	"os"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

type fault struct {
	name           string
	strike, repair func(c *rig.Cluster, victim *rig.Node) error
}

var faults = []fault{
	{
		"kill",
		func(_ *rig.Cluster, n *rig.Node) error { n.Kill(); return nil },
		func(_ *rig.Cluster, n *rig.Node) error { return n.Restart() },
	},
	{
		"freeze",
		func(_ *rig.Cluster, n *rig.Node) error { return n.Freeze() },
		func(_ *rig.Cluster, n *rig.Node) error { return n.Thaw() },
	},
	{
		"cut",
		func(c *rig.Cluster, n *rig.Node) error { return c.Partition(n) },
		func(c *rig.Cluster, _ *rig.Node) error { return c.Heal() },
	},
}

// steps says how to bring a job to each step. Once the victim is struck, release
// lets the rest of the cluster go on.
var steps = []struct {
	name  string
	reach func(j *job) (release func())
}{
	{"snapshot", func(j *job) func() { j.startCrawling().Kill(); return func() {} }},
	{"log", reachLog},
	{"commit", reachCommit},
	{"cleanup", func(j *job) func() { j.pad("ballast", ballastKeys); rig.Check(j.t, j.Run()); return func() {} }},
}

// reachLog puts more in the log than the source can send, and waits until the first of it arrives.
func reachLog(j *job) (release func()) {
	received := j.startCrawling()
	defer received.Kill()
	late := j.pad("late", 8*ballastKeys)
	j.limit(4 * ballastKeys * ballastSize)
	proc.Eventually(j.t, "the log has begun to arrive", func() error {
		return expect("EXISTS", received.Must(j.t, "EXISTS", late[0]).Text, "1")
	})
	j.limit(crawl)
	return func() {}
}

// reachCommit takes away the voters' majority, and waits until the source pauses the slots.
func reachCommit(j *job) (release func()) {
	j.startCrawling().Kill()
	for _, n := range bystanders(j.c) {
		rig.Check(j.t, n.Freeze())
	}
	j.limit(0)
	proc.Eventually(j.t, "the slots are paused", func() error {
		conn := j.Source.Connect(j.t)
		conn.Timeout = traffic.GiveUp
		if _, err := conn.Do("DEL", "{"+movingTag+"}nothing"); !errors.Is(err, os.ErrDeadlineExceeded) {
			return errors.Join(errors.New("the source answers"), err)
		}
		return nil
	})
	return func() {
		for _, n := range bystanders(j.c) {
			rig.Check(j.t, n.Thaw())
		}
	}
}

// bystanders returns the masters without slots, which are three of the five voters.
func bystanders(c *rig.Cluster) []*rig.Node { return c.Nodes[4:] }

func startWithBystanders(t *testing.T, options rig.Options) *rig.Cluster {
	c := start(t, options)
	for _, n := range c.MustAdd(t, 3) {
		rig.Check(t, n.Meet(c.Nodes[0]))
	}
	c.MustSettle(t)
	return c
}

func awaitVoters(t *testing.T, c *rig.Cluster) {
	proc.Eventually(t, "the bystanders vote", func() (err error) {
		voters := c.Nodes[0].Must(t, "CLUSTER", "INFO").Info()["cluster_voters"]
		for _, n := range bystanders(c) {
			err = errors.Join(err, expect(n.String()+" among "+voters, strings.Contains(voters, n.ID), true))
		}
		return errors.Join(err, expect("the number of voters", strings.Count(voters, ",")+1, 5))
	})
}

func TestEitherSideFailsAtEachStep(t *testing.T) {
	t.Parallel()
	for _, f := range faults {
		for _, side := range []string{"source", "target"} {
			t.Run(f.name+" "+side, func(t *testing.T) {
				options := twoShards()
				options.Brisk, options.Hosts = true, f.name == "cut"
				c := startWithBystanders(t, options)
				for _, step := range steps {
					if !t.Run(step.name, func(t *testing.T) { strike(t, c, f, side, step.reach) }) {
						return
					}
				}
			})
		}
	}
}

func strike(t *testing.T, c *rig.Cluster, f fault, side string, reach func(*job) func()) {
	awaitVoters(t, c)
	j := newJob(t, c, move.Valkey)
	j.startLedgers()
	targetTag := homeTags[0]
	if master, _ := c.MustShard(t, targetTag); master != j.Target {
		targetTag = homeTags[1]
	}
	victim := map[string]*rig.Node{"source": j.Source, "target": j.Target}[side]

	release := reach(j)
	rig.Check(t, f.strike(c, victim))
	release()
	j.awaitService()
	rig.Check(t, f.repair(c, victim))
	c.MustSettle(t)
	j.awaitEnd()
	c.MustSettle(t)

	// Keys that the target may have had from the first job must not come back with the second.
	j.aim()
	var deletions [][]string
	for _, key := range j.plain[:ballastKeys/2] {
		deletions = append(deletions, []string{"DEL", key})
	}
	for _, reply := range mustPipeline(t, j.Source.Server, deletions) {
		rig.Check(t, expect("the reply to DEL", reply.Text, "1"))
	}
	j.plain = j.plain[len(deletions):]
	if wanted, _ := c.MustShard(t, targetTag); wanted != j.Source {
		t.Log("the job was aborted")
		j.awaitDropped()
		j.finish()
	}
	j.audit()
}
