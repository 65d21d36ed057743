package node

import "shoal/internal/observe/metrics"

func (a *assembly) wireMetrics() error {
	node := metrics.Node{
		Engine: a.engine, Server: a.server, Certs: a.certs,
		Persistence: a.persistence, Replication: a.replication, Cluster: a.cluster,
	}
	a.routes = append(a.routes, metrics.Route(node.Collect))
	return nil
}
