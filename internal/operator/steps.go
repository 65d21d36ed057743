package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"shoal/internal/observe/status"
	"shoal/internal/operator/plan"
)

// errOvertaken ends steps that were planned for a cluster that has since changed.
var errOvertaken = errors.New("the cluster has changed")

// takeSteps takes the steps of a situation, for as long as the nodes are as they expect.
func (a *applying) takeSteps(ctx context.Context, s *situation) error {
	for _, step := range s.steps {
		if !a.DryRun {
			if err := a.refresh(ctx, s); err != nil {
				return err
			}
		}
		began := s.Version
		if err := a.take(ctx, s, step); errors.Is(err, errOvertaken) {
			return err
		} else if err != nil {
			if strings.Contains(err.Error(), "--force") {
				err = fmt.Errorf("%w (with shoal cluster remove-node)", err)
			}
			a.progressed, a.failures, a.failed, a.failedAt = time.Now(), a.failures+1, failure{err}, began
			return a.failed
		}
		a.progressed, a.told, a.failures, a.failed = time.Now(), "", 0, nil
	}
	return nil
}

// refresh reads the cluster again, and fails unless each wanted node that has joined is still up.
func (a *applying) refresh(ctx context.Context, s *situation) error {
	c, err := a.resurvey(ctx, s.cluster)
	if err != nil {
		return err
	}
	s.cluster = c
	for i, n := range s.layout.Nodes {
		if _, now := c.find(s.nodes[i].ID); n.Wanted && n.Member && (now == nil || !now.Up()) {
			return fmt.Errorf("%w: %s is down", errOvertaken, s.nodes[i].Address)
		}
	}
	return nil
}

func (a *applying) take(ctx context.Context, s *situation, step plan.Step) error {
	switch step.Action {
	case plan.Join:
		return a.admit(ctx, s, step.Nodes)
	case plan.Spread:
		return a.spread(ctx, s, step.Nodes)
	case plan.Follow, plan.Promote, plan.Remove:
	}
	id := s.nodes[step.Node].ID
	if err := a.awaitStaying(ctx, s, id, step.Action == plan.Promote); err != nil {
		return err
	}
	shard, node := s.Find(id)
	switch {
	case node == nil, node == &shard.Master && len(shard.Slots) > 0 && !a.DryRun:
		return errOvertaken
	case step.Action == plan.Promote:
		return a.handOverTo(ctx, s, shard, node)
	case step.Action == plan.Remove:
		s.layout.Nodes[step.Node].Member = false
		return a.dismiss(ctx, s, *node)
	}
	if err := a.canSpare(ctx, shard, node, node == &shard.Master); err != nil {
		return err
	}
	moving := *node
	if a.DryRun {
		s.pretendGone(id)
	}
	to, _ := s.Find(s.nodes[step.Peer].ID)
	if to == nil || !to.Master.Up() {
		return errOvertaken
	}
	_, err := a.follow(ctx, s.cluster, &moving, &to.Master)
	return err
}

// awaitStaying waits until the wanted nodes of a node's shard are in sync. The node itself counts only if it stays.
func (a *applying) awaitStaying(ctx context.Context, s *situation, id string, stays bool) (err error) {
	if shard, _ := s.Find(id); a.DryRun || shard == nil || len(shard.Slots) == 0 {
		return nil
	}
	s.cluster, err = a.await(ctx, s.cluster, func(c cluster) error {
		own, _ := c.Find(id)
		for i, node := range s.nodes {
			if shard, _ := c.Find(node.ID); shard == own && s.layout.Nodes[i].Wanted && (stays || node.ID != id) {
				if err := follows(node.ID, id)(c); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return err
}

// pretendGone takes a replica out of the report in a dry run, so that later steps see what they would.
func (c cluster) pretendGone(id string) {
	shard, _ := c.Find(id)
	shard.Replicas = slices.DeleteFunc(slices.Clone(shard.Replicas), func(n status.Node) bool { return n.ID == id })
}

func (a *applying) admit(ctx context.Context, s *situation, indexes []int) (err error) {
	var nodes []*status.Node
	var addresses []string
	for _, i := range indexes {
		nodes, addresses = append(nodes, &s.nodes[i]), append(addresses, s.nodes[i].Address)
		s.layout.Nodes[i].Member = true
	}
	everyone := s.reachable()
	if !s.hasSlots() {
		addresses = everyone
	}
	if err := a.requireAsClosed(ctx, addresses, everyone); err != nil {
		return lasting{err}
	}
	for _, node := range nodes {
		if err := a.dropCopy(ctx, s.cluster, node.Address); err != nil {
			return err
		}
	}
	s.cluster, err = a.join(ctx, s.cluster, nodes...)
	return err
}

// dropCopy empties a node that was removed as a replica and has kept its keys, as after a run that was killed.
func (a *applying) dropCopy(ctx context.Context, c cluster, address string) error {
	own, node, err := a.open(ctx, address)
	if err != nil || node.Facts.Keys == 0 || own.hasSlots() && a.DryRun {
		return err
	}
	if a.isMereCopy(ctx, c, address) {
		if a.say("empty %s, whose keys are a copy from its time as a replica", address); a.DryRun {
			return nil
		}
		if err := a.release(ctx, node, true); err != nil {
			return err
		}
	}
	if _, node, err = a.open(ctx, address); err == nil && node.Facts.Keys > 0 {
		return lasting{holdsKeys(address, node)}
	}
	return err
}

func (a *applying) handOverTo(ctx context.Context, s *situation, shard *status.Shard, successor *status.Node) error {
	if a.say("make %s the master in place of %s", successor.Address, shard.Master.Address); a.DryRun {
		shard.Master, *successor = *successor, shard.Master
		return nil
	}
	c, err := a.promote(ctx, s.cluster, successor, byHandover)
	if err != nil {
		return err
	}
	return a.awaitInSync(ctx, c, successor)
}

func (a *applying) dismiss(ctx context.Context, s *situation, node status.Node) error {
	if a.DryRun {
		shard, member := s.Find(node.ID)
		if err := a.canSpare(ctx, shard, member, member == &shard.Master); err != nil {
			return err
		}
		defer s.pretendGone(node.ID)
		return a.forget(ctx, s.cluster, node.ID, false)
	}
	for _, other := range s.Nodes() {
		if other.Up() && other.ID != node.ID {
			s.seed = other.Address
		}
	}
	return a.RemoveNode(ctx, node.ID, s.seed, false)
}
