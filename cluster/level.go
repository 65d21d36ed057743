package cluster

import (
	"context"

	"shoal/internal/topology"
)

// Uses reports whether the cluster has committed a feature level.
func (c *Cluster) Uses(level topology.Level) bool { return c.Topology().Level >= level }

// Use commits a feature level. It refuses while some node does not speak that, and names one.
func (c *Cluster) Use(ctx context.Context, level topology.Level) error {
	change := topology.UseLevel{Level: level}
	if err := c.Topology().CheckLevel(change); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	return c.propose(ctx, change)
}
