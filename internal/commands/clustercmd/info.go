package clustercmd

import (
	"shoal/cluster"
	"shoal/gossip"
	"shoal/internal/config"
	"shoal/internal/engine"
)

// Info returns what a cluster adds to INFO. member is nil on a standalone node.
func Info(member *cluster.Cluster, settings *config.Store) []engine.InfoSection {
	links := func() []gossip.Link {
		if member == nil {
			return nil
		}
		return member.Links()
	}
	return []engine.InfoSection{
		{Name: "Clients", Write: func(info *engine.Info) { info.Int("cluster_connections", int64(len(links()))) }},
		{Name: "Memory", Write: func(info *engine.Info) {
			var queued int64
			for _, link := range links() {
				queued += int64(link.Queued)
			}
			info.Int("mem_cluster_links", queued)
		}},
		{Name: "Cluster Info", Extra: true, Write: func(info *engine.Info) {
			if member != nil && member.Topology().Sentinel == "" {
				info.WriteString(report{View: member.View(), cluster: member}.info(settings.Current().ClusterDatabases))
			}
		}},
	}
}
