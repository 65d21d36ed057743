package node

import (
	"context"
	"net/netip"
	"sync/atomic"

	"shoal/cluster"
	"shoal/internal/command/clustercmd"
)

type clusterParts struct {
	cluster *cluster.Cluster // nil on a standalone node
}

func (a *assembly) wireCluster() error {
	if a.Settings.Current().ClusterEnabled {
		if err := a.startCluster(); err != nil {
			return err
		}
	}
	a.commands = append(a.commands, clustercmd.Commands(a.cluster)...)
	return nil
}

// startCluster joins the bus at once, so that the node votes while its files load.
func (a *assembly) startCluster() (err error) {
	addresses := a.server.Addresses()
	bind := make([]netip.Addr, len(addresses))
	for i, address := range addresses {
		bind[i] = address.Addr()
	}
	var loaded atomic.Bool
	lineage := func() string {
		if !loaded.Load() {
			return ""
		}
		return a.persistence.Lineage()
	}
	a.cluster, err = cluster.Start(cluster.Config{
		Settings: a.Settings, Control: a.Control, Keys: a.Keyspace, Log: a.logger,
		Bind: bind, Port: int(addresses[0].Port()),
		Failover: cluster.FailoverParts{Replication: a.replication, Log: a.Log, Gate: a.Gate, Lineage: lineage},
	})
	if err != nil {
		return err
	}
	a.starts = append(a.starts, func() error {
		loaded.Store(true)
		return nil
	})
	a.farewells = append(a.farewells, func() { a.cluster.Retire(context.Background()) })
	a.stops = append(a.stops, a.cluster.Close)
	return nil
}
