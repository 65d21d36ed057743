package rig

import "encoding/json"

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
