package cluster

import (
	"context"
	"slices"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/base/pulse"
	"shoal/internal/topology"
	"shoal/storage"
)

// Uses reports whether the cluster has committed a feature level.
func (c *Cluster) Uses(level topology.Level) bool { return c.Topology().Level >= level }

// Use commits a feature level. It refuses while some node does not speak that, and names one.
func (c *Cluster) Use(ctx context.Context, level topology.Level) error {
	change := topology.UseLevel{Level: level}
	if err := c.Topology().CheckLevel(change); err != nil {
		return err
	}
	return c.Propose(ctx, change)
}

// levelPace is the time between two looks at what the node's data needs.
const levelPace = time.Second

// keepLevel commits the feature level of data that came from a file, and so passed no command that
// would have. It goes on looking, since a node may load again, or join a cluster that has a lower level.
func (c *Cluster) keepLevel(ctx context.Context) {
	for reported := ""; ctx.Err() == nil; _ = pulse.Await(ctx, levelPace) {
		if c.Uses(topology.LevelDatabases) || !c.holdsRecentData() {
			reported = ""
		} else if err := c.Use(ctx, topology.LevelDatabases); err != nil && ctx.Err() == nil && err.Error() != reported {
			reported = err.Error()
			c.log.Error("This node holds data that older releases cannot read, and cannot commit its feature level; will try again",
				"feature_level", topology.LevelDatabases, "error", err)
		}
	}
}

func (c *Cluster) holdsRecentData() bool {
	return c.keys.Counts().Extended != storage.ByType{} ||
		slices.ContainsFunc(c.keys.Databases(), func(db database.ID) bool { return db != 0 && c.keys.VisibleIn(db).Keys > 0 })
}
