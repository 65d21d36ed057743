package node

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"

	"shoal/internal/commands/sentinelcmd"
	"shoal/internal/commands/tablecmd"
	"shoal/internal/engine"
	"shoal/internal/replication/rolechange"
)

// sentinelName returns the master name of the node's cluster, or "".
func (a *assembly) sentinelName() string {
	if a.cluster == nil {
		return ""
	}
	return a.cluster.View().ForClients().Topology.Sentinel
}

// openSentinelPort needs the node's commands installed, and no user defined yet.
func (a *assembly) openSentinelPort() error {
	settings := a.Settings.Current()
	if settings.SentinelPort == 0 {
		return nil
	}
	if a.cluster == nil {
		return errors.New("sentinel-port needs cluster-enabled yes, since the nodes fail over as a cluster of one shard")
	}
	encrypted := settings.SentinelTLS && settings.TLSPort != 0
	engine := a.engine.Annex(tablecmd.WithHelp(sentinelcmd.Commands(a.cluster, a.commands)), !settings.SentinelAnonymous)
	annex, err := a.server.Annex(engine, settings.SentinelPort, encrypted, settings.SentinelAnonymous)
	if err != nil {
		return fmt.Errorf("sentinel-port: %w", err)
	}
	// Clients need it most while the files load.
	a.starts = append([]func() error{annex.Serve}, a.starts...)
	a.stops = append(a.stops, func() error {
		annex.Close()
		return nil
	})
	a.background(func(ctx context.Context) { sentinelcmd.Announce(ctx, a.cluster, engine.PubSub, encrypted) })
	return nil
}

func (a *assembly) wireSentinel() error {
	if a.cluster != nil {
		a.background(func(ctx context.Context) { sentinelcmd.DropClients(ctx, a.cluster, &a.engine.Clients) })
	}
	a.sections = append(a.sections, engine.InfoSection{Name: "Cluster", Write: func(info *engine.Info) {
		if name := a.sentinelName(); name != "" {
			info.Text("shoal_sentinel_name", name)
		}
	}})
	return a.wireRoleChange()
}

func (a *assembly) wireRoleChange() error {
	settings := a.Settings.Current()
	if settings.RoleChangeProgram == "" {
		return nil
	}
	path, err := exec.LookPath(settings.RoleChangeProgram)
	if err != nil {
		return fmt.Errorf("role-change-program must be the path of a program, with no arguments: %w", err)
	}
	program := rolechange.Program{
		Path: path, Timeout: settings.RoleChangeTimeout, Logger: a.logger,
		Details: func() []string { return []string{strconv.Itoa(settings.MainPort()), a.sentinelName()} },
	}
	a.starts = append(a.starts, func() error {
		a.background(func(ctx context.Context) { program.Follow(ctx, a.Control) })
		return nil
	})
	return nil
}
