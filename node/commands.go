package node

import (
	"slices"
	"time"

	"shoal/internal/commands/aclcmd"
	"shoal/internal/commands/activitycmd"
	"shoal/internal/commands/clustercmd"
	"shoal/internal/commands/connectioncmd"
	"shoal/internal/commands/datacmd"
	"shoal/internal/commands/debugcmd"
	"shoal/internal/commands/dumpcmd"
	"shoal/internal/commands/feedcmd"
	"shoal/internal/commands/keycmd"
	"shoal/internal/commands/pubsubcmd"
	"shoal/internal/commands/replcmd"
	"shoal/internal/commands/savecmd"
	"shoal/internal/commands/scriptcmd"
	"shoal/internal/commands/servercmd"
	"shoal/internal/commands/tablecmd"
	"shoal/internal/commands/trackingcmd"
	"shoal/internal/engine"
	"shoal/internal/observe/bigkeys"
	"shoal/internal/observe/followers"
)

// installCommands gives each family what it declares, and then defines the users.
func (a *assembly) installCommands() error {
	e := a.engine
	a.bigKeys, a.scripts = bigkeys.NewFinder(a.Keyspace), scriptcmd.New(&a.Keyspace.Catalog, e.Memory, a.logger)
	a.followers = followers.NewTable(time.Now())
	replicated := a.replication.HasReplicas
	if a.cluster != nil {
		replicated = nil
	}
	a.pubsub = pubsubcmd.New(e.PubSub, a.Control, replicated)
	a.users = &aclcmd.Family{Users: e.Users, Sharing: a.sharing, Refusals: &e.Refusals, Ports: []aclcmd.Port{{Clients: e.Clients, PubSub: e.PubSub}}}
	activity := activitycmd.Family{Settings: a.Settings, Activity: e.Activity, BigKeys: a.bigKeys}
	connection, tracking := a.connectionFamily(e.Port), trackingcmd.Family{Table: &e.Tracking, Clients: e.Clients}
	a.recent = &servercmd.Recent{Stats: &e.Stats, Loops: &e.Activity.Loops, Replicated: func() (in, out int64) {
		status := a.replication.Status()
		return status.Received, status.Sent
	}}
	server := servercmd.Family{
		Settings: a.Settings, Keyspace: a.Keyspace, Log: a.Log, Memory: e.Memory, Limit: e.Limit, Clients: e.Clients, Users: e.Users,
		CacheLeases: &e.CacheLeases, Stats: &e.Stats, Activity: e.Activity, Logger: a.logger,
		Recent: a.recent, Certificates: a.certs, Server: a.server, Waiters: e.Waiters, Sharing: a.sharing,
	}
	info := slices.Concat(a.scripts.Info(), savecmd.Info(a.files), replcmd.Info(a.replication), a.clusterInfo(), a.pubsub.Info(), activity.Info(),
		[]engine.InfoSection{a.users.Info(), connection.Info(), a.migrate.Info()}, tracking.Info(), clustercmd.Info(a.cluster, a.Settings))
	replay := func(records []byte) (int, error) { return e.NewReplayer(true).Apply(records) }
	e.Install(tablecmd.WithHelp(slices.Concat(
		a.scripts.Commands(),
		dumpcmd.Commands(a.migrate),
		savecmd.Commands(a.files, a.requestStop, a.scripts.Stop),
		debugcmd.Commands(a.files, e.SetSweeping),
		replcmd.Commands(a.replication),
		clustercmd.Commands(a.cluster, clustercmd.Parts{Keyspace: a.Keyspace, Activity: e.Activity, Followers: a.followers, Replay: replay, Across: a.across, Sharing: a.sharing, Logger: a.logger}),
		feedcmd.Commands(a.newFeedServer(), a.cluster),
		a.pubsub.Commands(),
		activity.Commands(),
		datacmd.Commands(),
		[]*engine.Spec{keycmd.ClusterScan()},
		a.users.Commands(),
		connection.Commands(),
		tracking.Commands(),
		server.Commands(info...),
		tablecmd.Commands(),
	)))
	a.installSentinel(a.users)
	if err := e.ApplyRenames(); err != nil {
		return err
	}
	return a.users.Configure(a.Settings, a.logger)
}

func (a *assembly) connectionFamily(port *engine.Port) connectioncmd.Family {
	family := connectioncmd.Family{Clients: port.Clients, Users: port.Users, Watches: &a.engine.Watches, Control: a.Control, Barrier: a.Keyspace.Barrier}
	if a.cluster != nil {
		family.TopologyVersion = func() int64 { return int64(a.cluster.View().ForClients().Topology.Version) }
	}
	return family
}

func (a *assembly) clusterInfo() []engine.InfoSection {
	if a.cluster == nil {
		return nil
	}
	return []engine.InfoSection{clustercmd.LossInfo(a.cluster), clustercmd.AttemptInfo(a.across), clustercmd.FollowerInfo(a.cluster, a.followers), {Name: "Cluster", Write: func(info *engine.Info) {
		if name := a.sentinelName(); name != "" {
			info.Text("shoal_sentinel_name", name)
		}
	}}}
}
