package status

import (
	"context"
	"fmt"
	"slices"
)

func isVoter(_ *Shard, n *Node) bool     { return n.Voter }
func isDeadVoter(_ *Shard, n *Node) bool { return n.Voter && !n.Up() }

// hasMajority reports whether enough voters are up to change the topology.
func (r *Report) hasMajority() bool {
	return 2*len(r.matching(isDeadVoter)) < len(r.matching(isVoter))
}

// detectNewAddresses looks for a sign that the missing voters have moved, and not died:
// the seed is not where the topology has it, or one member is where it has another.
func (g *gathering) detectNewAddresses(ctx context.Context, report *Report) {
	_, seed := report.Find(g.seedID)
	if seed == nil || report.Leader != "" || report.hasMajority() {
		return
	}
	for _, node := range report.Nodes() {
		if _, member := report.Find(node.Occupant); node.Occupant != "" && member != nil {
			report.Readdressed = true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	if seed.Address != g.seed && g.dial(seed.Address).ClusterMyID(ctx).Val() != seed.ID {
		report.Readdressed, seed.Address = true, g.seed
	}
}

func (a *Assessment) checkVoters() {
	voters, dead := a.matching(isVoter), a.matching(isDeadVoter)
	live, majority := len(voters)-len(dead), len(voters)/2+1
	switch {
	case a.Readdressed:
		a.add(Critical, "new-addresses", a.matching(func(_ *Shard, n *Node) bool { return !n.Up() }),
			fmt.Sprintf("The nodes' addresses have changed, and only %d of %s can be found: nothing can fail over, and the topology cannot change.", live, Count(len(voters), "voter")),
			a.MajorityAdvice()+".")
	case live < majority:
		a.add(Critical, "no-majority", dead,
			fmt.Sprintf("Only %d of %s can be reached, and %d must be: nothing can fail over, and the topology cannot change.", live, Count(len(voters), "voter"), majority),
			a.MajorityAdvice()+".")
	case a.Leader == "":
		a.add(Critical, "no-leader", nil, "The voters have no leader, so nothing can fail over.",
			"An election takes under a second. If this lasts, check that the cluster bus is open between "+addresses(voters)+".")
	case live == majority && len(dead) > 0:
		a.add(Warning, "bare-majority", dead,
			fmt.Sprintf("Only %d of %d voters can be reached. If one more is lost, nothing can fail over.", live, len(voters)),
			"Start "+addresses(dead)+" again, or start a new node to take over the vote and run "+a.addReplica("NEW")+".")
	case len(voters) == 1 && len(a.matching(func(*Shard, *Node) bool { return true })) > 1:
		a.add(Notice, "one-voter", voters, "Nothing can fail over without "+addresses(voters)+", the only voter.",
			"Three nodes have three voters. Start another, and run "+a.addReplica("NEW")+".")
	}
}

// MajorityAdvice says how to go on when most voters are out of reach, with no last full stop.
func (r *Report) MajorityAdvice() string {
	meet := send(r.Source, "CLUSTER MEET NEW-IP NEW-PORT")
	if r.Readdressed {
		return "For each of the other nodes, run " + meet + ". Nothing is lost by that. " +
			"Only if they are gone for good, follow 'Losing the majority' in docs/topology.md"
	}
	return "Start " + addresses(r.matching(isDeadVoter)) + " again. For one that runs at a new address, run " + meet +
		". Only if they are gone for good, run " + send(r.takeoverAddress(), "CLUSTER FAILOVER TAKEOVER")
}

// takeoverAddress names a master if one is up, since a takeover there deposes nobody.
func (r *Report) takeoverAddress() string {
	if nodes := slices.Concat(
		r.matching(func(s *Shard, n *Node) bool { return n.Facts != nil && n == &s.Master }),
		r.matching(func(_ *Shard, n *Node) bool { return n.Facts != nil && n.InSync }),
	); len(nodes) > 0 {
		return nodes[0].Address
	}
	return r.Source
}
