package metrics

import (
	"time"

	"shoal/internal/observe/followers"
	"shoal/internal/topology"
)

func (s Scrape) followers(table *followers.Table, standby topology.Standby) {
	now := time.Now()
	if s.Flag("standby", "Whether the cluster is a standby, which refuses clients' writes.", standby.Active()); standby.Active() {
		s.Real("standby_lag_seconds", "How far this standby is behind its source.", table.Source(now, standby.SourceAddress, time.UnixMilli(standby.Since)).Lag.Seconds())
	}
	for _, f := range table.List(now) {
		s.Real("follower_lag_seconds", "How far a standby, a backup or a reader of changes is behind this cluster.", f.Lag.Seconds(),
			Label{"kind", string(f.Kind)}, Label{"name", f.Name})
	}
}
