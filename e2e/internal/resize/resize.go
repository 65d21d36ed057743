// Package resize grows a cluster from 3+3 nodes to 5+5 and shrinks it back with
// `shoal cluster`, under stock clients with their default retries. A test and a
// benchmark share it. It imports rig, traffic, nodejs, proc and slots.
package resize

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
	"shoal/slots"
)

// Result is what the clients went through.
type Result struct {
	// Took is the time from the first add-node to the last stop.
	Took             time.Duration
	GoRedis, Ioredis traffic.Felt
}

// Run resizes a settled cluster of three masters with a replica each.
func Run(ctx context.Context, c *rig.Cluster) (result Result, err error) {
	seed := c.Nodes[0]
	goRedis, err := startGoRedis(ctx, seed.Addr())
	if err != nil {
		return result, err
	}
	defer goRedis.close()
	ioredis, err := startIoredis(seed)
	if err != nil {
		return result, err
	}
	defer ioredis.Close()

	began := time.Now()
	if err := growAndShrink(ctx, c, seed); err != nil {
		return result, err
	}
	result.Took = time.Since(began)
	var goErr, ioErr error
	result.Ioredis, ioErr = ioredis.Finish()
	result.GoRedis, goErr = goRedis.finish(ctx)
	return result, errors.Join(goErr, ioErr)
}

func growAndShrink(ctx context.Context, c *rig.Cluster, seed *rig.Node) error {
	added, err := c.Add(4)
	if err != nil {
		return err
	}
	for i, n := range added {
		args := []string{"add-node", n.Addr(), seed.Addr()}
		if i >= 2 {
			args = append(args, "--replica")
		}
		if err := operate(ctx, args...); err != nil {
			return err
		}
	}
	if err := checkShape(c, 5); err != nil {
		return err
	}
	// One master leaves after its replica, and the other before it.
	view, err := seed.View()
	if err != nil {
		return err
	}
	if view[added[2].ID].Master != added[0].ID {
		added[2], added[3] = added[3], added[2]
	}
	for _, n := range []*rig.Node{added[2], added[0], added[1], added[3]} {
		if err := operate(ctx, "remove-node", n.Addr()); err != nil {
			return err
		}
		if err := n.Terminate(); err != nil {
			return fmt.Errorf("stopping %s: %w", n, err)
		}
		c.Remove(n)
		n.Close()
	}
	return checkShape(c, 3)
}

func operate(ctx context.Context, args ...string) error {
	program, err := proc.Shoal.Path()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*proc.Patience)
	defer cancel()
	if out, err := exec.CommandContext(ctx, program, slices.Concat([]string{"cluster"}, args)...).CombinedOutput(); err != nil {
		return fmt.Errorf("shoal cluster %v: %w\n%s", args, err, out)
	}
	return nil
}

// checkShape wants so many masters, each with one replica and an even share of the slots.
func checkShape(c *rig.Cluster, masters int) error {
	if err := c.Settle(); err != nil {
		return err
	}
	view, err := c.Nodes[0].View()
	if err != nil {
		return err
	}
	replicas := map[string]int{}
	for _, e := range view {
		replicas[e.Master]++
	}
	if replicas[""] != masters {
		return fmt.Errorf("want %d masters:\n%s", masters, view)
	}
	for id, e := range view {
		owned := 0
		for _, text := range e.Slots {
			var first, last int
			if n, _ := fmt.Sscanf(text, "%d-%d", &first, &last); n == 1 {
				last = first
			}
			owned += last - first + 1
		}
		if share := slots.Count / masters; e.Master == "" && (replicas[id] != 1 || owned < share || owned > share+1) {
			return fmt.Errorf("%.8s has %d replicas and %d slots:\n%s", id, replicas[id], owned, view)
		}
	}
	return nil
}
