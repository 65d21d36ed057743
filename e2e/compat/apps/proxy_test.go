package apps

import (
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/jobs"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// batch holds one job of each kind.
const batch = 5

// site is every application, by its name, on one address.
type site map[string]*jobs.Run

func (s site) submit() {
	for _, run := range s {
		run.Submit(batch)
	}
}

// add submits a batch, and ends the test if a library refuses one of its jobs, unless with
// TRYAGAIN: a machine that is busy with other tests can outlast the proxy's patience.
func (s site) add(t *testing.T, meanwhile func()) {
	t.Helper()
	earlier := map[string]jobs.Ledger{}
	for name, run := range s {
		earlier[name] = run.AwaitProducer()
	}
	s.submit()
	meanwhile()
	for name, run := range s {
		for job, why := range run.AwaitProducer().Refused {
			if earlier[name].Refused[job] == "" && !strings.Contains(strings.ToUpper(why), "TRYAGAIN") {
				t.Fatalf("%s refuses job %d: %s", name, job, why)
			}
		}
	}
}

// finish ends the test unless every job that was acknowledged has run, with the right outcome.
func (s site) finish(t *testing.T, when string) {
	t.Helper()
	for _, run := range s {
		run.AwaitProducer()
	}
	for name, run := range s {
		l := run.Finish()
		if len(l.Acknowledged) < batch || len(l.Faults) > 0 || slices.ContainsFunc(l.Acknowledged, func(job int) bool { return !l.Confirmed[job] }) {
			t.Fatalf("%s, %s: jobs %v are lost, or others are refused or wrong: %+v", name, when, l.Unfinished(), l)
		}
	}
}

// Celery, RQ and Sidekiq pop a job before they have it, so on any server they lose one whose
// reply a crash cuts off. Masters therefore die while jobs are being added and while workers
// wait for them, and the node joins while both go on.
func TestApplicationsTakeAClusterForOneServer(t *testing.T) {
	c, s := start(t), site{}
	proxy := proc.Run(t, proc.Options{Seeds: c.Addrs()})
	for _, app := range jobs.All {
		s[app.Name] = jobs.StartProducer(t, app, proxy.Addr())
	}
	replace := func(tag string, meanwhile func()) {
		master, _ := c.MustShard(t, tag)
		master.Kill()
		meanwhile()
		c.MustSettle(t)
		rig.Check(t, master.Restart())
		c.MustSettle(t)
	}

	s.add(t, func() {})
	for _, tag := range rig.Tags[:2] {
		s.submit()
		replace(tag, func() {})
	}
	for _, run := range s {
		run.AwaitProducer()
		run.StartWorkers()
	}
	s.finish(t, "after its queues have failed over")

	for _, tag := range rig.Tags[1:] {
		// RQ's scheduler exits if a crash cuts off its heartbeat. DBSIZE waits for the last one.
		thaw := s[jobs.RQ.Name].FreezeWorkers()
		proc.Eventually(t, "the shards are quiet", func() error { _, err := proxy.Call("DBSIZE"); return err })
		replace(tag, s.submit)
		thaw()
		s.finish(t, "after a failover beneath its workers")
	}

	added := c.MustAdd(t, 1)[0]
	s.add(t, func() {
		s.submit()
		proc.Operate(t, true, "", "add-node", added.Addr(), c.Nodes[0].Addr(), "--timeout", "2m") // Django's flushes restart its moves.
		s.submit()
	})
	s.finish(t, "after a node has joined")
}
