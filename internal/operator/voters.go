package operator

import (
	"errors"
	"fmt"

	"shoal/internal/topology"
)

// needsMajority refuses early what the voters could not commit.
func (c cluster) needsMajority() error {
	voters, up := 0, 0
	for _, node := range c.Nodes() {
		if node.Voter {
			voters++
			if node.Facts != nil {
				up++
			}
		}
	}
	if c.Leader == "" && 2*up <= voters {
		return fmt.Errorf("only %d of the %d voters answer, so the cluster cannot change. %s", up, voters, c.MajorityAdvice())
	}
	return nil
}

// hasItsVoters is the condition that the votes have followed a change of members.
// They move one at a time, and until then the loss of one node may cost the majority.
func hasItsVoters(c cluster) error {
	if c.Leader == "" {
		return errors.New("the voters have no leader")
	}
	voters, candidates := 0, 0
	for _, node := range c.Nodes() {
		if node.Voter {
			voters++
		} else if node.Up() {
			candidates++
		}
	}
	if want := topology.VotersOf(c.size()); voters > want || voters < want && topology.CanAddVoter(voters, candidates) {
		return fmt.Errorf("the cluster has %d voters in place of %d", voters, want)
	}
	return nil
}
