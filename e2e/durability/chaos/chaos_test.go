// Package chaos strikes a loaded cluster of real processes with overlapping
// faults, and checks that it keeps its promises. A round strikes for some seconds,
// waits for the cluster to become healthy, and audits it. A standby and a backup
// follow it throughout, and are audited too.
//
// No fault destroys the last copy of a write or overrules the in-sync set, so any
// loss is a bug. Slowness is none. The seed fixes the order of the faults and their
// dice, but not their timing, so a failure may need several runs to come back.
//
//	go test ./e2e/durability/chaos -v -timeout 0 -seed 7 -duration 30m
//
// A kind of fault is a function in a file of its own, and a line in a list below.
package chaos

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"regexp"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the faults")
	duration = flag.Duration("duration", time.Minute, "how long to go on starting rounds")
	only     = flag.String("only", "", "a `regexp` for the kinds of fault, to narrow a failure down")
	allCold  = flag.Bool("cold", false, "keep the values of every node on disk, and not only those of every third")
	binary   = flag.String("shoal", "", "the absolute `path` of a binary to test, instead of this checkout's")
)

const (
	nodeTimeout = time.Second
	roundLength = 15 * time.Second
	// patience bounds the wait for what must happen, however busy the machine is.
	patience = 2 * time.Minute
)

// accidents happen to nodes, and to those that follow them.
var accidents = []kind{
	{"kill", 3, killNode},
	{"kill a shard", 1, killShard},
	{"kill all", 1, killAll},
	{"SIGTERM", 2, terminate},
	{"freeze", 2, freeze},
	{"cut off", 1, cutOff},
	{"deafen", 1, deafen},
	{"cut a link", 1, cutLink},
	{"CLUSTER FAILOVER", 3, handOver},
	{"save", 2, save},
	{"old copy", 3, restoreOldCopy},
	{"twin", 1, startTwin},
	{"hung writes", 1, hangWrites},
	{"hung fsyncs", 1, hangSyncs},
	{"hung disk", 1, hangDisk},
	{"full disk", 1, fillDisk},
	{"kill a follower", 3, killFollower},
	{"kill in the standby", 2, killStandbyNode},
}

// operations are runs of "shoal cluster".
var operations = []kind{
	{"move", 3, moveSlots},
	{"rebalance", 1, rebalance},
	{"step down", 1, stepDown},
	{"add", 3, addNode},
	{"remove", 2, removeNode},
}

func TestMain(m *testing.M) {
	if flag.Parse(); *binary != "" {
		if err := os.Setenv("E2E_SHOAL", *binary); err != nil {
			log.Fatal(err)
		}
	}
	rig.EnterNetwork()
	os.Exit(m.Run())
}

func TestPromisesHoldUnderOverlappingFaults(t *testing.T) {
	rig.NeedNetwork(t)
	proc.Tool(t, "strace")
	wanted, err := regexp.Compile(*only)
	rig.Check(t, err)
	c := startCluster(t)
	l := startLoad(t, c)
	c.followers = startFollowers(t, c)
	rig.Check(t, c.awaitFollowers())
	s := newSchedule(c, *seed, wanted)
	var roundBegan int
	for round, end := 1, time.Now().Add(*duration); err == nil && time.Now().Before(end); round++ {
		roundBegan = s.timeline.length()
		s.timeline.note("round %d begins with\n%s", round, c.describe())
		if err = playRound(t, s, l, round); err != nil {
			err = fmt.Errorf("round %d: %w", round, err)
		}
	}
	if err == nil {
		err = errors.Join(c.awaitFollowers(), c.followers.auditBackup(t, rand.New(rand.NewPCG(*seed, 3))), c.auditStandby(true))
	}
	t.Logf("faults that took effect: %v; reports of a possible loss: %d", s.tally, len(c.survey().Losses))
	if err = errors.Join(c.crashes(), err); err != nil {
		t.Fatalf("seed %d: %v\n\nThe last round:\n%s\nIt left\n%s\nThe whole timeline, and the nodes' logs with their goroutines, are in %s",
			*seed, err, s.timeline.from(roundBegan), c.describe(), c.keepEvidence(t, s.timeline.from(0)))
	}
}

func playRound(t *testing.T, s *schedule, l *load, round int) error {
	if err := l.begin(round); err != nil {
		return err
	}
	defer l.stop()
	began, epoch := time.Now(), s.cluster.survey().LastEpoch
	if err := s.strike(min(roundLength, *duration)); err != nil {
		return err
	}
	s.timeline.note("the faults have ended")
	if err := s.cluster.awaitHealth(epoch, &s.timeline); err != nil {
		return err
	}
	if err := s.cluster.awaitFollowers(); err != nil {
		return err
	}
	checked, err := l.audit(func() error {
		f := s.cluster.followers
		f.past = append(f.past, pastRound{began, time.Now(), l.ledgers, l.bank})
		return s.cluster.auditStandby(false)
	})
	if t.Logf("round %d checked %s", round, checked); err != nil {
		return err
	}
	return errors.Join(s.cluster.auditSlots(), s.cluster.auditReplicas())
}
