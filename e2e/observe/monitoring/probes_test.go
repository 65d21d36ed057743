package monitoring_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

func awaitReady(t *testing.T, s *proc.Server) {
	t.Helper()
	proc.Eventually(t, "/readyz", func() error { return answers(s, "/readyz", http.StatusOK, "ok") })
}

func awaitNotReady(t *testing.T, s *proc.Server, reason string) {
	t.Helper()
	proc.Eventually(t, "/readyz", func() error { return answers(s, "/readyz", http.StatusServiceUnavailable, reason) })
	rig.Check(t, answers(s, "/healthz", http.StatusOK, "ok"))
}

func TestAStandaloneNodeIsReadyOnceItHasLoaded(t *testing.T) {
	t.Parallel()
	s := standalone(t, "--appendonly", "yes")
	const writes = 200_000
	_, err := s.Connect(t).Pipeline(slices.Repeat([][]string{{"INCR", "n"}}, writes))
	rig.Check(t, err)

	// A load may end before a probe comes, so restart until one has met it.
	proc.Eventually(t, "a probe during the load", func() error {
		rig.Check(t, s.Launch())
		early := errors.New("none came in time")
		proc.Eventually(t, "/readyz", func() error {
			status, body, err := fetch(plain, "http://"+s.HTTPAddr()+"/readyz")
			if err != nil || status == http.StatusOK {
				return err
			}
			if status == http.StatusServiceUnavailable && strings.Contains(body, "loading") {
				early = answers(s, "/healthz", http.StatusOK, "ok")
			}
			return errors.New(body)
		})
		if got, _ := s.Must(t, "GET", "n").Int(); got != writes {
			t.Fatalf("ready with %d of %d writes", got, writes)
		}
		return early
	})
}

func TestANodeOutsideAClusterIsNotReady(t *testing.T) {
	t.Parallel()
	s := standalone(t, "--cluster-enabled", "yes")
	awaitNotReady(t, s, "not in a cluster that has slots")
	s.Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	awaitReady(t, s)
	s.Must(t, "SET", "k", "v")
}

// With three voters and one shard, a restart that came too early would cost the
// majority or the only replica in sync.
func TestARollingRestartNeedsOnlyTheProbe(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1, Replicas: 2, HTTP: true})
	writers := traffic.RunWriters(t, c.Addrs(), "a")
	for _, n := range c.Nodes {
		rig.Check(t, n.Terminate())
		rig.Check(t, n.Launch())
		awaitReady(t, n.Server)
		got := scrape(t, n.Server)
		if got["cluster_has_leader"] != 1 || got["shard_in_sync_nodes"] < 2 || got["master"] == 0 && got["master_link_up"] != 1 {
			t.Errorf("%s is ready too early: %v", n, got)
		}
	}
	writers.MustLoseNothing(t)
}

func TestReadinessFollowsTheMajority(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1, Replicas: 2, HTTP: true, Brisk: true})
	master, first, second := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	await(t, master.Server, samples{"cluster_voters": 3})

	first.Kill()
	await(t, master.Server, samples{"cluster_voters_failed": 1, "shard_in_sync_nodes": 2})
	awaitReady(t, master.Server)
	awaitReady(t, second.Server)

	second.Kill()
	awaitNotReady(t, master.Server, "no leader")
	rig.Check(t, second.Launch())
	awaitReady(t, master.Server)
}
