package node

import (
	"context"
	"errors"
	"fmt"
	"net"

	"shoal/internal/engine"
	"shoal/internal/engine/clients"
	"shoal/internal/replication"
	"shoal/internal/wire/certs"
)

func (a *assembly) newReplication() *replication.Replicator {
	return replication.New(replication.Options{
		Log: a.Log, Clock: &a.Keyspace.Clock, Admission: a.Control, Settings: a.Settings, Logger: a.logger, Files: a.files, Keys: a.Keyspace,
		Data:        replication.Keyspace{Keys: a.Keyspace, Log: a.Log, Settings: a.Settings, Logger: a.logger},
		NewReplayer: func(held func()) replication.Replayer { return masterStream{a.engine.NewMasterReplayer(held)} },
		NewScanner:  func() replication.Scanner { return a.engine.NewScanner() },
		Dial:        a.dialMaster,
		Port:        func() int { return a.Settings.Current().ReplicaPort() },
		LogBudget:   func() int64 { return a.engine.Memory.Budgets().Log },
	})
}

func (a *assembly) newFeedServer() *replication.FeedServer {
	return &replication.FeedServer{
		Replicator: a.replication, Keys: a.Keyspace, Gate: a.Gate,
		HoldAttempts: func(ctx context.Context) (func(), error) {
			token, err := a.across().HoldForCut(ctx)
			return func() { a.across().ReleaseCut(token) }, err
		},
	}
}

type masterStream struct{ *engine.Replayer }

func (s masterStream) Apply(p []byte) (int, error) {
	n, err := s.Replayer.Apply(p)
	if errors.Is(err, engine.ErrDiverged) {
		err = fmt.Errorf("%w: %w", replication.ErrDiverged, err)
	}
	return n, err
}

func (a *assembly) dialMaster(ctx context.Context, addr string) (conn net.Conn, err error) {
	if settings := a.Settings.Current(); settings.ClusterEnabled {
		conn, err = a.cluster.DialMaster(ctx, addr)
	} else {
		conn, err = certs.Dial(ctx, new(net.Dialer), addr, a.certs.ClientIf(settings.TLSReplication))
	}
	if err != nil {
		return nil, err
	}
	return a.engine.Clients.AddLink(conn, clients.Labels{Master: true}), nil
}

// serveReplica feeds a node of the cluster that has come by the bus.
func (a *assembly) serveReplica(conn net.Conn) {
	listed := a.engine.Clients.AddLink(conn, clients.Labels{Replica: true})
	defer listed.Close()
	a.replication.ServeMember(conn)
}
