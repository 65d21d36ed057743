package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/internal/observe/status"
	"shoal/internal/topology"
)

// errLost marks what no wait can mend.
var errLost = errors.New("data is lost")

// await polls until a check passes. It gives up at once on errLost, or if a node has exited.
func (c *cluster) await(what string, check func() error) error {
	const pause = 100 * time.Millisecond // a check asks every node
	var final error
	err := proc.Poll(patience, func() error {
		for _, n := range c.nodes {
			if final = n.alive(); final != nil {
				return nil
			}
		}
		err := check()
		if errors.Is(err, errLost) {
			final, err = err, nil
		} else if err != nil {
			time.Sleep(pause)
		}
		return err
	})
	if err = errors.Join(final, err); err != nil {
		return fmt.Errorf("waiting until %s: %w", what, err)
	}
	return nil
}

// awaitHealth waits until status finds nothing wrong. The faults began after an epoch.
func (c *cluster) awaitHealth(epoch uint64, timeline *timeline) error {
	return c.await("the cluster is healthy", func() error {
		t := c.survey()
		for _, n := range c.nodes {
			own, err := n.topology(patience)
			if err != nil {
				return err
			}
			if listed := n.entry(t) != nil; listed != c.learn(own) {
				return fmt.Errorf("the cluster lists %s: %t, and the node disagrees", n, listed)
			}
		}
		for _, shard := range t.Shards {
			if len(shard.Leftover) > 0 {
				return fmt.Errorf("%s has not dropped its copy of slots %v", t.Node(shard.Master).IP, shard.Leftover)
			}
		}
		if err := c.clearFalseAlarms(t, epoch, timeline); err != nil {
			return err
		}
		return checkStatus(c.joined(t)[0])
	})
}

// clearFalseAlarms clears the one report of a possible loss that the faults can cause:
// a run of them may keep a node from its restarted peer for ten node timeouts. No old
// copy is in play then, so the audit still allows no loss.
func (c *cluster) clearFalseAlarms(t *topology.Topology, epoch uint64, timeline *timeline) error {
	recent := slices.DeleteFunc(slices.Clone(t.Losses), func(loss topology.Loss) bool { return loss.Epoch <= epoch })
	for _, loss := range recent {
		if !strings.Contains(loss.Reason, "ten node timeouts") {
			return fmt.Errorf("%w: the cluster reports %+v", errLost, loss)
		}
		if !loss.Cleared {
			timeline.note("clearing %+v", loss)
		}
	}
	if len(recent) == 0 {
		return nil
	}
	path, err := proc.Shoal.Path()
	if err != nil {
		return err
	}
	return run(path, "cluster", "clear-losses", c.joined(t)[0].Addr(), "--all")
}

func checkStatus(n *node) error {
	cmd, err := tool("status", n.Addr(), "--json")
	if err != nil {
		return err
	}
	output, failed := cmd.Output() // any risk makes it fail
	var assessment status.Assessment
	if err := json.Unmarshal(output, &assessment); err != nil {
		return errors.Join(failed, err)
	}
	if len(assessment.Unowned) > 0 {
		return fmt.Errorf("%w: no shard owns the slots %v", errLost, assessment.Unowned)
	}
	if len(assessment.Moves) > 0 {
		err = fmt.Errorf("moves are open: %v", assessment.Moves)
	}
	for _, risk := range assessment.Risks {
		// Additions and removals leave some masters without a replica. The followers are waited for next.
		if risk.Grade != status.Notice && risk.Kind != "no-replica" && risk.Kind != "follower-behind" {
			err = errors.Join(err, fmt.Errorf("%s: %s", risk.Kind, risk.Problem))
		}
	}
	return err
}

// auditReplicas waits until each replica has its master's data. No client may be writing.
func (c *cluster) auditReplicas() error {
	return c.await("the replicas have their masters' digests", func() error {
		t := c.survey()
		for _, master := range c.masters(t) {
			var want string
			for _, n := range append([]*node{master}, without(c.shardOf(t, master), master)...) {
				digest, err := n.ask(patience, "DEBUG", "DIGEST")
				switch {
				case err != nil:
					return err
				case n == master:
					want = digest.Text
				case digest.Text != want:
					return fmt.Errorf("%s has %s, and its master %s has %s", n, digest.Text, master, want)
				}
			}
		}
		return nil
	})
}
