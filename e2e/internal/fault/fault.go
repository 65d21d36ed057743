// Package fault strikes a cluster of three masters and three replicas under
// steady writes, and measures what the writers suffer. The fault tests and the
// fault benchmark share it. It imports rig, traffic and proc.
package fault

import (
	"errors"
	"fmt"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

// steady is the number of writes that each writer makes between two steps.
const steady = 100

// ErrStaysDown means that writes did not resume unaided.
var ErrStaysDown = errors.New("stays down")

// Fault is one way to hurt a cluster.
type Fault struct {
	// Name is short, for flags and test names. Title is for tables.
	Name, Title string
	// Args are the settings that the fault is about.
	Args []string
	// Partitions is set if the cluster needs rig.Options.Hosts.
	Partitions bool
	// HitsAll is set if the choice of a victim makes no difference.
	HitsAll bool

	hitsReplica bool
	// strike does the harm, and returns once the cluster should serve again.
	strike func(*trial) error
	// repair, if set, undoes the harm.
	repair func(*trial) error
}

// Victim says which node to strike.
type Victim int

// Only Shoal has a leader.
const (
	Anyone Victim = iota
	Follower
	Leader
)

// Result is what the writers suffered from the strike until the repair had settled.
type Result struct {
	LongestGap time.Duration
	// Lost lists the acknowledged writes that cannot be read back.
	Lost []string
}

type trial struct {
	*rig.Cluster
	writers  *traffic.Writers
	patience time.Duration
	// The partner is the other node of the victim's shard. The second victim is
	// the master of another shard.
	victim, partner, second *rig.Node
}

// Run strikes a settled cluster, waits up to patience for writes to resume,
// repairs the cluster, and reads back every acknowledged write.
func (f Fault) Run(c *rig.Cluster, victim Victim, patience time.Duration) (Result, error) {
	t := &trial{Cluster: c, patience: patience}
	if err := t.cast(victim, f.hitsReplica); err != nil {
		return Result{}, fmt.Errorf("choosing the victim: %w", err)
	}
	t.writers = traffic.StartWriters(c.Addrs(), rig.Tags...)
	defer t.writers.Stop()
	for _, step := range []struct {
		name string
		run  func(*trial) error
	}{
		{"before the fault", (*trial).awaitWrites},
		{"striking " + t.victim.String(), f.strike},
		{"after striking " + t.victim.String(), (*trial).awaitWrites},
		{"repairing", f.repair},
		{"after the repair", func(*trial) error { return c.Settle() }},
		{"after settling", (*trial).awaitWrites},
	} {
		if step.run == nil {
			continue
		}
		if err := step.run(t); err != nil {
			return Result{}, fmt.Errorf("%s: %w", step.name, err)
		}
	}
	t.writers.Stop()
	lost, err := t.writers.Lost(patience)
	return Result{LongestGap: t.writers.LongestGap(), Lost: lost}, err
}

// cast chooses the victim. If the leader has the wrong role, a handover swaps the
// roles in its shard.
func (t *trial) cast(victim Victim, wantReplica bool) error {
	var leader *rig.Node
	var err error
	if victim != Anyone {
		if leader, err = t.Leader(); err != nil {
			return err
		}
	}
	var shards [][2]*rig.Node // each is a node in the role to strike, and its partner
	for _, tag := range rig.Tags {
		master, replicas, err := t.Shard(tag)
		if err != nil || len(replicas) != 1 {
			return errors.Join(err, fmt.Errorf("the shard of %q has %d replicas", tag, len(replicas)))
		}
		shard := [2]*rig.Node{master, replicas[0]}
		if wantReplica {
			shard = [2]*rig.Node{replicas[0], master}
		}
		if victim == Leader && shard[1] == leader {
			if err := t.Promote(replicas[0]); err != nil {
				return err
			}
			return t.cast(victim, wantReplica)
		}
		if (shard[0] == leader) == (victim == Leader) {
			shards = append([][2]*rig.Node{shard}, shards...)
		} else {
			shards = append(shards, shard)
		}
	}
	t.victim, t.partner, t.second = shards[0][0], shards[0][1], shards[1][0]
	return nil
}

func (t *trial) awaitWrites() error {
	if err := t.writers.Progress(steady, t.patience); err != nil {
		return fmt.Errorf("%w: %w", ErrStaysDown, err)
	}
	return nil
}

func (t *trial) awaitField(n *rig.Node, field, want string, command ...string) error {
	if err := proc.Poll(t.patience, func() error { return n.Expect(field, want, command...) }); err != nil {
		return fmt.Errorf("%s: %w", n, err)
	}
	return nil
}
