package node

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"shoal/internal/commands/aclcmd"
	"shoal/internal/commands/pubsubcmd"
	"shoal/internal/commands/sentinelcmd"
	"shoal/internal/commands/servercmd"
	"shoal/internal/commands/tablecmd"
	"shoal/internal/engine/acl"
	"shoal/internal/replication/rolechange"
)

// sentinelName returns the master name of the node's cluster, or "".
func (a *assembly) sentinelName() string {
	if a.cluster == nil {
		return ""
	}
	return a.cluster.View().ForClients().Topology.Sentinel
}

// installSentinel needs the node's commands installed, and no user defined yet.
func (a *assembly) installSentinel(users *aclcmd.Family) {
	switch settings := a.Settings.Current(); {
	case settings.SentinelPort == 0:
		return
	case settings.SentinelAnonymous:
		a.sentinel = a.engine.NewSentinelPort(acl.NewUsers())
	default:
		a.sentinel = a.engine.NewSentinelPort(users.Users)
		users.Ports = append(users.Ports, aclcmd.Port{Clients: a.sentinel.Clients, PubSub: a.sentinel.PubSub})
	}
	common := slices.Concat(pubsubcmd.New(a.sentinel.PubSub, a.Control, nil).Commands(), a.connectionFamily(a.sentinel).Commands(), tablecmd.Commands())
	server := servercmd.Family{Clients: a.sentinel.Clients, Stats: &a.sentinel.Stats, Activity: a.sentinel.Activity}
	a.sentinels = &sentinelcmd.Family{Cluster: a.cluster, Info: server.PortInfo()}
	a.sentinel.Install(tablecmd.WithHelp(a.sentinels.Commands(common)))
}

func (a *assembly) serveSentinel() (stop func(), err error) {
	if a.sentinel == nil {
		return func() {}, nil
	}
	settings := a.Settings.Current()
	encrypted := settings.SentinelTLS && settings.TLSPort != 0
	server, err := a.server.ListenBeside(a.sentinel, settings.SentinelPort, encrypted, settings.SentinelAnonymous)
	if err != nil {
		return nil, fmt.Errorf("sentinel-port: %w", err)
	}
	if err := server.Serve(); err != nil {
		server.Close()
		return nil, err
	}
	stopEvents := background(func(ctx context.Context) { a.sentinels.Announce(ctx, a.sentinel.PubSub, encrypted) })
	return func() {
		stopEvents()
		server.Close()
	}, nil
}

func (a *assembly) dropDeposedClients(ctx context.Context) {
	if a.cluster != nil {
		sentinelcmd.DropClients(ctx, a.cluster, a.engine.Clients)
	}
}

// roleChangeProgram returns the task that runs it, from when loaded is closed.
func (a *assembly) roleChangeProgram(loaded <-chan struct{}) func(context.Context) {
	settings := a.Settings.Current()
	if settings.RoleChangeProgram == "" {
		return func(context.Context) {}
	}
	program := rolechange.Program{
		Path: settings.RoleChangeProgram, Timeout: settings.RoleChangeTimeout, Logger: a.logger,
		Details: func() []string { return []string{strconv.Itoa(settings.MainPort()), a.sentinelName()} },
	}
	return func(ctx context.Context) {
		select {
		case <-loaded:
			program.Follow(ctx, a.Control)
		case <-ctx.Done():
		}
	}
}
