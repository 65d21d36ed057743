package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
	"shoal/slots"
)

const (
	soakShards = 3
	// lentSlots is how many slots move at a time.
	lentSlots = 1000
)

// soak is a cluster under a mixed load. Node i and node i+3 are a shard. Those of
// the first are never killed, so whatever they leak adds up.
type soak struct {
	*clusters.Cluster
	// lender and borrower are the shards of the last loan of slots.
	lender, borrower int
	samples          []footprint
}

// soakEvents happen in turn.
var soakEvents = []struct {
	name string
	run  func(*soak) error
}{
	{"move", (*soak).lend},
	{"kill of a master", func(s *soak) error { return s.kill(true) }},
	{"handover", (*soak).handOver},
	{"move back", func(s *soak) error { return s.move(s.borrower, s.lender) }},
	{"kill of a replica", func(s *soak) error { return s.kill(false) }},
}

func soakSuite(ctx context.Context, r *rig) error {
	length := r.flags.Duration("length", 30*time.Minute, "how long the load runs")
	pause := r.flags.Duration("pause", 5*time.Second, "the time between two kills, moves or handovers")
	rate := r.flags.Int("rate", 1000, "requests a second")
	if err := r.parse(); err != nil {
		return err
	}
	if *rate < 1 {
		return errors.New("-rate must be at least 1")
	}
	// The backlog is small, so that it has filled before the early samples.
	settings := r.settingsFor(proc.Shoal, []string{"--http-pprof", "yes", "--repl-backlog-size", "1mb", "--auto-aof-rewrite-min-size", "8mb"})
	c, err := clusters.Start(clusters.Options{Masters: soakShards, Replicas: 1, HTTP: true, Args: settings})
	if err != nil {
		return err
	}
	defer c.Close()
	s, mix := &soak{Cluster: c}, traffic.StartMix(c.Addrs(), *rate)
	defer mix.Stop()
	for end := time.Now().Add(*length); time.Now().Before(end) || len(s.samples) < len(soakEvents); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(*pause):
		}
		if err := s.step(ctx); err != nil {
			for _, n := range c.Nodes {
				text := n.Log()
				log.Printf("The log of %s ends:\n%s", n, text[max(0, len(text)-4000):])
			}
			return err
		}
	}
	report, err := mix.Finish(proc.Patience)
	if err != nil {
		return err
	}
	fmt.Printf("\n3 masters and 3 replicas for %v, at up to %d requests a second, with %d kills, moves and handovers.\n", *length, *rate, len(s.samples))
	fmt.Printf("%d checked writes were acknowledged, %d were refused or unanswered, and %d showed a loss or a repeat. Brief connections were sent: %v.\n",
		report.Writes, report.Errors, len(report.Wrong), report.Heard)
	fmt.Print("The mean of the two nodes that were never killed, as medians over the second and the last fifth of the run:\n\n")
	if err := printGrowth(os.Stdout, s.samples); err != nil || len(report.Wrong) == 0 {
		return err
	}
	return errors.New(strings.Join(report.Wrong, "\n"))
}

// step takes a sample, and then runs the next event.
func (s *soak) step(ctx context.Context) error {
	event := soakEvents[len(s.samples)%len(soakEvents)]
	sample, err := meanFootprint(ctx, s.Nodes[0].Server, s.Nodes[soakShards].Server)
	if err != nil {
		return err
	}
	s.samples = append(s.samples, sample)
	log.Printf("%s %v; next: %s", time.Now().Format(time.TimeOnly), sample, event.name)
	if err = event.run(s); err == nil {
		err = s.Settle()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", event.name, err)
	}
	return nil
}

// pick returns a shard's master or its replica.
func (s *soak) pick(shard int, master bool) *clusters.Node {
	if isMaster := s.Nodes[shard].Expect("role", "master", "INFO", "replication") == nil; isMaster == master {
		return s.Nodes[shard]
	}
	return s.Nodes[shard+soakShards]
}

func (s *soak) kill(master bool) error {
	victim := s.pick(1+rand.IntN(soakShards-1), master)
	victim.Kill()
	return errors.Join(s.Settle(), victim.Restart())
}

func (s *soak) handOver() error { return s.Promote(s.pick(0, false)) }

// lend moves slots to or from the first shard.
func (s *soak) lend() error {
	if s.lender, s.borrower = 0, 1+rand.IntN(soakShards-1); rand.IntN(2) == 0 {
		s.lender, s.borrower = s.borrower, s.lender
	}
	return s.move(s.lender, s.borrower)
}

func (s *soak) move(from, to int) error {
	first := s.lender * slots.Count / soakShards
	return move.Move{Spelling: move.Valkey, Source: s.pick(from, true), Target: s.pick(to, true), First: first, Last: first + lentSlots - 1}.Run()
}
