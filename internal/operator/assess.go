package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"shoal/internal/observe/status"
	"shoal/internal/operator/plan"
)

// situation is a cluster, with what Apply can do about it now.
type situation struct {
	roster
	// nodes are those of layout, by index, as they were when the steps were planned.
	nodes  []status.Node
	layout plan.Layout
	steps  []plan.Step
	// obstacle, if set, is why the steps are only repairs.
	obstacle error
}

func (g Goal) describe() string {
	return status.Count(g.Shards, "shard") + " of a master and " + status.Count(g.Replicas, "replica")
}

// noteObstacle records an obstacle. The first stands, unless only a later one is lasting.
func (s *situation) noteObstacle(err error) {
	if s.obstacle == nil || errors.As(err, &lasting{}) && !errors.As(s.obstacle, &lasting{}) {
		s.obstacle = err
	}
}

func (a *applying) assess(ctx context.Context) *situation {
	s := &situation{}
	if s.roster, s.obstacle = a.discover(ctx, a.Addresses); s.obstacle != nil {
		return s
	}
	var wanted []status.Node
	for _, l := range s.listed[:min(len(s.listed), a.nodes())] {
		node, err := a.vet(ctx, s.roster, l)
		if s.noteObstacle(err); err == nil {
			wanted = append(wanted, *node)
		}
	}
	s.noteObstacle(a.hasEnough(s.listed))
	if s.Report == nil {
		return s
	}
	a.reintroduce(ctx, s)
	s.noteObstacle(s.isWhole())
	s.noteObstacle(s.skipsNobody(a.Goal))
	if !s.hasSlots() { // The nodes that have the data may be among those that do not answer.
		for _, l := range s.listed {
			s.noteObstacle(l.err)
		}
	}
	if s.Sentinel != "" && a.Shards > 1 {
		s.obstacle = lasting{s.oneShard("give --shards 1")}
		return s
	}
	if err := s.needsMajority(); err != nil {
		s.obstacle = err
		return s
	}
	if s.fillLayout(wanted); s.obstacle == nil {
		for _, shard := range s.serving(plan.Nobody) {
			s.layout.MinReplicas = max(s.layout.MinReplicas, a.replicasNeeded(ctx, &s.Shards[shard].Master))
		}
		s.steps = s.layout.Reshape(a.Shards)
	} else {
		s.steps = s.layout.Repair(1 + a.Replicas)
	}
	return s
}

func (g Goal) hasEnough(found []listed) error {
	if len(found) >= g.nodes() {
		return nil
	}
	err := fmt.Errorf("%s take %d nodes, and the addresses lead to %d", g.describe(), g.nodes(), len(found))
	if slices.ContainsFunc(g.Addresses, isName) {
		return err // a name may come to stand for more
	}
	return lasting{err}
}

// isWhole is the condition that each shard with slots has its master, and that every member is either up or known to be down.
func (c cluster) isWhole() error {
	for shard, node := range c.Nodes() {
		switch {
		case node.Up():
		case !node.Failed:
			return fmt.Errorf("%s does not answer (%s)", node.Address, node.Error)
		case node != &shard.Master || len(shard.Slots) == 0:
		case bestSuccessor(shard) != nil:
			return fmt.Errorf("the master %s is down, and no replica has taken over yet", node.Address)
		default:
			return fmt.Errorf("the master %s is down and no live replica has all the data of slots %s: bring it back, "+
				"or give that data up with shoal cluster remove-node %.8s --force --via %s", node.Address, spell(shard.Slots), node.ID, c.seed)
		}
	}
	return nil
}

// reintroduce has the cluster meet those of its members that run, and that it has lost:
// at a new address, or after CLUSTER RESET.
func (a *applying) reintroduce(ctx context.Context, s *situation) {
	for _, l := range s.listed {
		shard, node := s.Find(l.id)
		if l.err != nil || node == nil || node.Up() || l.address == s.seed || a.DryRun {
			continue
		}
		// A master that was reset would return without its slots.
		if node.Facts == nil || node != &shard.Master || len(shard.Slots) == 0 {
			a.introduce(ctx, s.seed, l.address, node)
		}
	}
}

// introduce has a node meet a member at the address where that answers. Errors show in its absence.
func (o *Operator) introduce(ctx context.Context, seed, address string, member *status.Node) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	// Without a majority, a node lists itself with the ports that it had.
	if ip, port, _ := net.SplitHostPort(address); !strings.HasSuffix(member.Address, ":"+port) {
		_ = o.Dialer.Client(seed).ClusterMeet(ctx, ip, port).Err()
	}
	_ = o.meet(ctx, seed, address)
}

// fillLayout fills nodes and layout, with the wanted nodes first.
func (s *situation) fillLayout(wanted []status.Node) {
	s.nodes, s.layout.Unowned = slices.Clone(wanted), s.Unowned.Len()
	for _, shard := range s.Shards {
		s.layout.Slots = append(s.layout.Slots, shard.Slots.Len())
	}
	for _, node := range s.Nodes() {
		if !slices.ContainsFunc(wanted, func(w status.Node) bool { return w.ID == node.ID }) {
			s.nodes = append(s.nodes, *node)
		}
	}
	for i, node := range s.nodes {
		n := plan.Node{Site: site(&node), Wanted: i < len(wanted), Up: node.Up(), InSync: node.InSync}
		if shard, member := s.find(node.ID); member != nil {
			n.Shard, n.Member, n.Master = shard, true, member == &s.Shards[shard].Master
		} else {
			n.Shard, n.Master, s.layout.Slots = len(s.layout.Slots), true, append(s.layout.Slots, 0)
		}
		s.layout.Nodes = append(s.layout.Nodes, n)
	}
}

// reachable returns the addresses of the nodes that are up, in an order that every run shares.
func (s *situation) reachable() (addresses []string) {
	for _, node := range slices.SortedFunc(slices.Values(s.nodes), func(a, b status.Node) int { return cmp.Compare(a.ID, b.ID) }) {
		if node.Up() {
			addresses = append(addresses, node.Address)
		}
	}
	return addresses
}

// isSettled is the condition that a cluster in shape serves, and could lose a node.
func (c cluster) isSettled() error {
	for shard, node := range c.Nodes() {
		if err := follows(node.ID, shard.Master.ID)(c); err != nil {
			return err
		}
		if node.Facts.Down {
			return fmt.Errorf("%s answers CLUSTERDOWN", node.Address)
		}
	}
	return cmp.Or(hasItsVoters(c), c.agrees())
}
