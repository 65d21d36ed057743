package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"shoal/internal/commands/replcmd"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/replication"
	"shoal/internal/wire/certs"
)

type replicationParts struct {
	replication *replication.Replicator
}

func (a *assembly) wireReplication() error {
	a.replication = replication.New(replication.Options{
		Log: a.Log, Admission: a.Control, Settings: a.Settings, Logger: a.logger, Files: a.persistence,
		Data:        replication.Keyspace{Keys: a.Keyspace, Log: a.Log, Settings: a.Settings},
		NewReplayer: func(held func()) replication.Replayer { return masterStream{a.engine.NewMasterReplayer(held)} },
		NewScanner:  func() replication.Scanner { return a.engine.NewScanner() },
		Dial:        a.dialMaster,
		Port:        func() int { return a.Settings.Current().ReplicaPort() },
		LogBudget:   func() int64 { return a.engine.Memory.Budgets().Log },
	})
	a.commands = append(a.commands, replcmd.Commands(a.replication)...)
	a.sections = append(a.sections, replcmd.Info(a.replication)...)

	// Nothing may be written between loading the files and taking a role.
	resume := a.Control.PauseWrites()
	if settings := a.Settings.Current(); settings.ReplicaOf != (config.Endpoint{}) {
		if settings.ClusterEnabled {
			return errors.New("replicaof cannot be used with cluster-enabled; use CLUSTER REPLICATE")
		}
		a.Control.SetRole(true, true)
	}
	a.starts = append(a.starts, func() error {
		a.replication.Start()
		resume()
		return nil
	})
	a.farewells = append(a.farewells, a.replication.Drain)
	a.stops = append(a.stops, func() error {
		a.replication.Close()
		return nil
	})
	return nil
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
	return a.list(conn, func(l *engine.Labels) { l.Master = true }), nil
}

// serveReplica feeds a node of the cluster that has come by the bus.
func (a *assembly) serveReplica(conn net.Conn) {
	listed := a.list(conn, func(l *engine.Labels) { l.Replica = true })
	defer listed.Close()
	a.replication.ServeMember(conn)
}

// list shows a link among the clients until it is closed, so that CLIENT KILL finds it.
func (a *assembly) list(conn net.Conn, label func(*engine.Labels)) net.Conn {
	client := a.engine.Clients.Add(addrPort(conn.RemoteAddr()), addrPort(conn.LocalAddr()), func() { _ = conn.Close() })
	client.Label(label)
	return listedConn{conn, sync.OnceFunc(func() { a.engine.Clients.Remove(client) })}
}

// addrPort returns zero for a socket that has lost its address, as one that was reset may.
func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	return tcp.AddrPort()
}

type listedConn struct {
	net.Conn
	unlist func()
}

func (c listedConn) Close() error {
	c.unlist()
	return c.Conn.Close()
}
