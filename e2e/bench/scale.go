package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"shoal/e2e/internal/netns"
	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
)

const (
	// smallCluster is what a large one's idle cost is held against.
	smallCluster = 6
	nonVoterCPU  = "Idle non-voter, % of a core"
)

// scaleRun is one cluster of the suite, in which each master has a replica.
type scaleRun struct {
	*clusters.Cluster
	program proc.Program
	results *table
	// timeout is the node timeout.
	timeout time.Duration
	// prefix starts the name of each row.
	prefix string
}

// scaleSuite forms a small cluster and a large one. Nothing is pinned to a core.
func scaleSuite(ctx context.Context, r *rig) error {
	nodes := r.flags.Int("nodes", 100, "the size of the large cluster")
	rest := r.flags.Duration("rest", 10*time.Second, "how long the idle cost is measured")
	timeout := r.flags.Duration("node-timeout", 5*time.Second, "cluster-node-timeout; at 2s, two slow cores cannot carry 100 nodes of either program")
	r.programs = []proc.Program{proc.Shoal, proc.Valkey}
	if err := r.parse(); err != nil {
		return err
	}
	if *nodes <= smallCluster || *nodes%2 != 0 {
		return fmt.Errorf("-nodes must be even, and over %d", smallCluster)
	}
	// Shoal is built here, since a private network has no module proxy.
	if _, err := proc.Shoal.Path(); err != nil {
		return err
	}
	if err := netns.Enter(); err != nil {
		return fmt.Errorf("counting traffic needs a private network: %w", err)
	}
	results := r.newTable()
	var err error
	for _, program := range r.programs {
		var idle []float64
		for _, size := range []int{smallCluster, *nodes} {
			if program == proc.Shoal || size > smallCluster {
				run := &scaleRun{program: program, results: results, timeout: *timeout, prefix: fmt.Sprint(size, " nodes: ")}
				cost, failure := run.measure(ctx, r, size, *rest)
				if idle = append(idle, cost); failure != nil {
					err = errors.Join(err, fmt.Errorf("%d nodes of %s: %w", size, program, failure))
				}
			}
		}
		if program == proc.Shoal && err == nil {
			results.add("An idle non-voter's CPU, large over small", bar{ratio: 2, lowerIsBetter: true, absolute: true}, program, idle[1]/idle[0])
		}
	}
	fmt.Printf("\nEach master has a replica, and the node timeout is %v. A peer's nodes all count as non-voters.\n\n", *timeout)
	return errors.Join(results.print(os.Stdout), err)
}

func (s *scaleRun) record(name string, b bar, sample float64) {
	log.Printf("%s, %s%s: %s", s.program, s.prefix, name, formatFigure(sample))
	s.results.add(s.prefix+name, b, s.program, sample)
}

// measure returns the idle cost of a non-voter.
func (s *scaleRun) measure(ctx context.Context, r *rig, size int, rest time.Duration) (idle float64, err error) {
	settings := r.settingsFor(s.program, []string{"--cluster-node-timeout", fmt.Sprint(s.timeout.Milliseconds())})
	began := time.Now()
	s.Cluster, err = clusters.Start(clusters.Options{Program: s.program, Masters: size / 2, Replicas: 1, Args: settings})
	if err != nil {
		return 0, err
	}
	defer s.Close()
	s.record("Seconds to start and form", atMost(0), time.Since(began).Seconds())
	if idle, err = s.measureIdle(rest); err != nil {
		return 0, err
	}
	for _, disaster := range disasters {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if r.rows.MatchString(disaster.title) {
			if err := disaster.run(s, disaster.title); err != nil {
				return 0, fmt.Errorf("%s: %w", disaster.title, err)
			}
		}
	}
	return idle, nil
}

func (s *scaleRun) measureIdle(rest time.Duration) (nonVoter float64, err error) {
	time.Sleep(rest / 2) // for the gossip about the forming to die down
	voters, err := s.voters()
	if err != nil {
		return 0, err
	}
	type group struct {
		cpu   string
		nodes []*clusters.Node
		start float64
	}
	groups := []*group{{cpu: nonVoterCPU, nodes: s.Without(voters...)}}
	if len(voters) > 0 {
		groups = append(groups,
			&group{cpu: "Idle voter, % of a core", nodes: voters[1:]},
			&group{cpu: "Idle leader, % of a core", nodes: voters[:1]})
	}
	before, err := loopbackBytes()
	began := time.Now()
	for _, g := range groups {
		var failure error
		g.start, failure = meanCPU(g.nodes)
		err = errors.Join(err, failure)
	}
	time.Sleep(rest)
	seconds := time.Since(began).Seconds()
	after, failure := loopbackBytes()
	if err = errors.Join(err, failure); err != nil {
		return 0, err
	}
	for _, g := range groups {
		end, err := meanCPU(g.nodes)
		if err != nil {
			return 0, err
		}
		percent := 100 * (end - g.start) / seconds
		s.record(g.cpu, atMost(0), percent)
		if g.cpu == nonVoterCPU {
			nonVoter = percent
		}
	}
	s.record("Idle, kB of packets a node and second", atMost(0), (after-before)/1000/seconds/float64(len(s.Nodes)))
	return nonVoter, nil
}

// voters returns Shoal's voters, with the leader first.
func (s *scaleRun) voters() ([]*clusters.Node, error) {
	if s.program != proc.Shoal {
		return nil, nil
	}
	return s.Voters()
}
