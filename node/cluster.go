package node

import (
	"context"
	"errors"
	"net/netip"

	"shoal/cluster"
	"shoal/gossip"
	"shoal/internal/commands/clustercmd"
	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/setaside"
)

type clusterParts struct {
	cluster *cluster.Cluster // nil on a standalone node
}

func (a *assembly) wireCluster() error {
	if a.Settings.Current().ClusterEnabled {
		if err := a.startCluster(); err != nil {
			return err
		}
		a.sections = append(a.sections, clustercmd.LossInfo(a.cluster))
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
	var certificates gossip.Certificates
	if a.Settings.Current().TLSCluster {
		certificates = a.certs
	}
	setAside, err := setaside.Open(disk.OS{}, a.Settings.Current().Dir, a.Keyspace, a.logger)
	if err != nil {
		return err
	}
	a.cluster, err = cluster.Start(cluster.Config{
		Settings: a.Settings, Control: a.Control, Keys: a.Keyspace, Log: a.logger,
		Bind: bind, Port: int(addresses[0].Port()), Certificates: certificates,
		Failover:   cluster.FailoverParts{Replication: a.replication, Log: a.Log, Gate: a.Gate, Lineage: a.persistence.Lineage, BadDisk: a.persistence.DiskIsBad},
		StateSaved: func(err error) { a.persistence.Disk().Report(disk.StoringClusterState, err) },
		Migration:  a.newMigration(), PubSub: a.engine.PubSub, SetAside: setAside, Access: a.clientAccess(),
	})
	if err != nil {
		return err
	}
	a.starts = append(a.starts, func() error {
		a.cluster.HandleReplicas(a.serveReplica)
		a.cluster.Loaded()
		return nil
	})
	a.farewells = append(a.farewells, func() { a.cluster.Retire(context.Background()) })
	halted := make(chan error, 1)
	go func() {
		err := a.cluster.Wait()
		if err != nil {
			a.logger.Error("Stopping, unable to follow the cluster", "error", err)
			a.requestStop()
		}
		halted <- err
	}()
	a.stops = append(a.stops, func() error { return errors.Join(a.cluster.Close(), <-halted) })
	return nil
}
