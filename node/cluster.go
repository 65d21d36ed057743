package node

import (
	"context"
	"crypto/tls"
	"errors"
	"net/netip"
	"slices"

	"shoal/cluster"
	"shoal/gossip"
	"shoal/internal/base/database"
	"shoal/internal/commands/dumpcmd"
	"shoal/internal/engine/crossshard"
	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/setaside"
	"shoal/internal/replication/migration"
	"shoal/internal/topology"
	"shoal/slots"
)

func (a *assembly) startCluster() (*cluster.Cluster, error) {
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
		return nil, err
	}
	return cluster.Start(cluster.Config{
		Settings: a.Settings, Control: a.Control, Keys: a.Keyspace, Log: a.logger,
		Bind: bind, Port: int(addresses[0].Port()), Certificates: certificates,
		Failover:   cluster.FailoverParts{Replication: a.replication, Log: a.Log, Gate: a.Gate, Lineage: a.files.Lineage, BadDisk: a.files.DiskIsBad},
		StateSaved: func(err error) { a.files.Disk().Report(disk.StoringClusterState, err) },
		Migration:  a.newMigration(), PubSub: a.engine.PubSub, SetAside: setAside, Access: a.clientAccess,
	})
}

// superviseCluster stops the node if it can no longer follow the cluster.
func (a *assembly) superviseCluster() (closeCluster func() error) {
	halted := make(chan error, 1)
	go func() {
		err := a.cluster.Wait()
		if err != nil {
			a.logger.Error("Stopping, unable to follow the cluster", "error", err)
			a.requestStop()
		}
		halted <- err
	}()
	return func() error { return errors.Join(a.cluster.Close(), <-halted) }
}

func (a *assembly) clientAccess() cluster.Access {
	switch anonymous := a.engine.Users.Anonymous(); {
	case !a.usersDefined.Load():
	case anonymous == nil:
		return cluster.AccessGuarded
	case anonymous.Unrestricted():
		return cluster.AccessOpen
	}
	return ""
}

func (a *assembly) newMigration() *migration.Migrator {
	return migration.New(migration.Parts{
		Settings: a.Settings, Keyspace: a.Keyspace, Room: a.engine.Limit, Log: a.Log, Gate: a.Gate,
		NewImporter: func(ctx context.Context, r []slots.Range) migration.Importer { return a.engine.NewImporter(ctx, r) },
		NewFilter:   func(r []slots.Range, db database.ID) migration.Filter { return a.engine.NewLogFilter(r, db) },
		Drop:        a.engine.DropSlots,
	})
}

// newLinks returns the connections of MIGRATE.
func (a *assembly) newLinks(stopping context.Context) *dumpcmd.Links {
	links := &dumpcmd.Links{Stopping: stopping, TLS: func() *tls.Config { return a.certs.ClientIf(a.Settings.Current().TLSCluster) }}
	if a.cluster != nil {
		links.Ahead = a.cluster.PrepareKeys
		links.IsMember = func(name string) bool {
			return slices.ContainsFunc(a.cluster.Topology().Nodes, func(n topology.Node) bool { return string(n.ID) == name || n.Address() == name })
		}
	}
	return links
}

// spanShards joins the engine to those of the other masters.
func (a *assembly) spanShards() *crossshard.Service {
	courier := a.cluster.NewCourier()
	service := a.engine.Span(courier)
	courier.Deliver(service)
	return service
}

func (a *assembly) across() *crossshard.Service { return a.engine.Across }
