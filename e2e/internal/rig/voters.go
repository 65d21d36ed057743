package rig

import (
	"cmp"
	"encoding/json"
	"fmt"

	"shoal/e2e/internal/proc"
)

// awaitVoters waits until a new Shoal cluster has all its voters, since what it survives depends on them.
func (c *Cluster) awaitVoters() error {
	if cmp.Or(c.options.Program, proc.Shoal) != proc.Shoal {
		return nil
	}
	want := min(5, (len(c.Nodes)-1)|1)
	return proc.Poll(proc.Patience, func() error {
		voters, err := c.Voters()
		if err == nil && len(voters) != want {
			err = fmt.Errorf("there are %d voters, not %d", len(voters), want)
		}
		return err
	})
}

// Voters returns the voters of a Shoal cluster, with their leader first.
func (c *Cluster) Voters() ([]*Node, error) {
	leader, err := c.Leader()
	if err != nil {
		return nil, err
	}
	reply, err := leader.Call("CLUSTER", "TOPOLOGY")
	if err != nil {
		return nil, err
	}
	var report struct {
		Topology struct{ Voters []struct{ Node string } }
	}
	if err := json.Unmarshal([]byte(reply.Text), &report); err != nil {
		return nil, err
	}
	voters := []*Node{leader}
	for _, voter := range report.Topology.Voters {
		n, err := c.byID(voter.Node)
		if err != nil {
			return nil, err
		}
		if n != leader {
			voters = append(voters, n)
		}
	}
	return voters, nil
}
