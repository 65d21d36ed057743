package main

import (
	"errors"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
)

// Each disaster but the last leaves the cluster whole again. Its figure runs until
// every shard that lost its master has taken a write.
var disasters = []struct {
	title string
	run   func(s *scaleRun, title string) error
}{
	{"Seconds to recover, a third of the masters killed", func(s *scaleRun, title string) error { return s.loseThird(title, syscall.SIGKILL) }},
	{"Seconds to recover, a third of the masters frozen", func(s *scaleRun, title string) error { return s.loseThird(title, syscall.SIGSTOP) }},
	{"Seconds to recover by TAKEOVER, most voters killed", (*scaleRun).loseMajority},
}

// pair is a shard, with one of its keys.
type pair struct {
	master, replica *clusters.Node
	key             string
}

// pairs returns the shards. Those of the given nodes come first, in their order.
func (s *scaleRun) pairs(first []*clusters.Node) ([]pair, error) {
	view, err := s.Nodes[0].View()
	if err != nil {
		return nil, err
	}
	keys := map[string]string{}
	for n := 0; len(keys) < len(s.Nodes)/2; n++ {
		keys[view.Owner(strconv.Itoa(n))] = strconv.Itoa(n)
	}
	var pairs []pair
	for _, n := range slices.Concat(first, s.Nodes) {
		for _, other := range s.Nodes {
			for _, p := range []pair{{n, other, keys[n.ID]}, {other, n, keys[other.ID]}} {
				if view[p.replica.ID].Master == p.master.ID && !slices.Contains(pairs, p) {
					pairs = append(pairs, p)
				}
			}
		}
	}
	return pairs, nil
}

// loseThird strikes the leader, and as many other voters as the majority can spare.
func (s *scaleRun) loseThird(title string, signal syscall.Signal) error {
	voters, err := s.voters()
	if err == nil && len(voters) > 0 {
		err = s.Promote(voters[0])
	}
	if err != nil {
		return err
	}
	pairs, err := s.pairs(voters)
	if err != nil {
		return err
	}
	var lost []pair
	spare := len(voters) / 2
	for _, p := range pairs {
		if slices.Contains(voters, p.master) {
			spare--
		}
		if len(lost) < (len(pairs)+2)/3 && (spare >= 0 || !slices.Contains(voters, p.master)) {
			lost = append(lost, p)
		}
	}
	began := time.Now()
	for _, p := range lost {
		err = errors.Join(err, p.master.Signal(signal))
	}
	if err = errors.Join(err, awaitWrites(lost)); err != nil {
		return err
	}
	s.record(title, within(s.timeout.Seconds()+1), time.Since(began).Seconds())
	var restarts errgroup.Group
	for _, p := range lost {
		restarts.Go(p.master.Restart)
	}
	return errors.Join(restarts.Wait(), s.Settle())
}

// loseMajority kills most voters, each the master of a shard. One TAKEOVER founds
// new voters, and those fail the other shards over.
func (s *scaleRun) loseMajority(title string) error {
	voters, err := s.voters()
	if len(voters) == 0 {
		return err
	}
	pairs, err := s.pairs(voters)
	if err != nil {
		return err
	}
	lost := pairs[:len(voters)/2+1]
	for i, p := range lost {
		if !slices.Contains(voters, p.master) {
			lost[i].master, lost[i].replica = p.replica, p.master
			err = errors.Join(err, s.Promote(p.replica))
		}
	}
	if err != nil {
		return err
	}
	began := time.Now()
	for _, p := range lost {
		err = errors.Join(err, p.master.Signal(syscall.SIGKILL))
	}
	_, refusal := lost[0].replica.Call("CLUSTER", "FAILOVER", "TAKEOVER")
	if err = errors.Join(err, refusal, awaitWrites(lost)); err != nil {
		return err
	}
	s.record(title, atMost(0), time.Since(began).Seconds())
	return s.Settle()
}

// awaitWrites waits until each shard's replica has taken a write.
func awaitWrites(shards []pair) error {
	var writers errgroup.Group
	for _, p := range shards {
		writers.Go(func() error {
			conn, err := p.replica.Dial()
			if err != nil {
				return err
			}
			defer conn.Close()
			return proc.Poll(proc.Patience, func() error {
				_, err := conn.Call("SET", p.key, "1")
				return err
			})
		})
	}
	return writers.Wait()
}
