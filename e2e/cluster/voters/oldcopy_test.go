package voters

import (
	"fmt"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/topology"
)

func TestAnOldCopyOfAVoterRejoinsUnderANewRaftID(t *testing.T) {
	c := start(t, 1, 2)
	voters, err := c.Voters()
	rig.Check(t, err)
	victim := voters[1]
	rig.Check(t, c.Promote(voters[0]))
	old, id := copyOf(t, victim), topology.NodeID(victim.ID)
	seat := topologyOf(t, victim).RaftID(id)
	write(t, voters[0], "a")
	// With the third voter down, the commits show that the victim has acknowledged them.
	voters[2].Kill()
	voters[0].Must(t, "CLUSTER", "DELSLOTS", "1")
	voters[0].Must(t, "CLUSTER", "ADDSLOTS", "1")
	rig.Check(t, voters[2].Restart())
	c.MustSettle(t)

	putBack(t, victim, old)
	rig.Check(t, victim.Restart())
	proc.Eventually(t, "it votes under a new raft id", func() error {
		if now := topologyOf(t, victim).RaftID(id); now <= seat {
			return fmt.Errorf("it had %d, and has %d", seat, now)
		}
		return nil
	})
	c.MustSettle(t)
	rig.Check(t, c.Promote(victim))
	wantKeys(t, victim, "a")
}

func TestAnOldCopyOfTheOnlyVoterTakesTheOtherNodesTopology(t *testing.T) {
	c := start(t, 2, 0)
	voter, err := c.Leader()
	rig.Check(t, err)
	old, other := copyOf(t, voter), c.Without(voter)[0]
	other.Must(t, "CLUSTER", "DELSLOTS", "1", "16000")
	other.Must(t, "CLUSTER", "ADDSLOTS", "1", "16000")

	putBack(t, voter, old)
	rig.Check(t, voter.Restart())
	c.MustSettle(t)
	if seen := voter.MustView(t)[other.ID]; !seen.Owns(1) || !seen.Owns(16000) {
		t.Errorf("the other node is left with the slots %v", seen.Slots)
	}
}

func TestCopiesFromBeforeJoiningRejoin(t *testing.T) {
	t.Parallel()
	c := rig.Empty(t, rig.Options{Brisk: true})
	old := map[*rig.Node]string{}
	for _, n := range c.MustAdd(t, 3) {
		old[n] = copyOf(t, n)
	}
	proc.Operate(t, true, "", append([]string{"create", "--replicas", "2"}, c.Addrs()...)...)
	master, _ := c.MustShard(t, "a")
	write(t, master, "a")
	for _, n := range c.Nodes { // One of them gave the cluster its id.
		putBack(t, n, old[n])
		rig.Check(t, n.Restart())
		c.MustSettle(t)
	}
	master, _ = c.MustShard(t, "a")
	wantKeys(t, master, "a")
}
