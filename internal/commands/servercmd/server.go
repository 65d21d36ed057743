// Package servercmd holds the commands on the server as a whole: CONFIG, INFO,
// MODULE, TIME and LOLWUT. It imports engine and what lies below it.
package servercmd

import (
	"log/slog"
	"slices"
	"time"

	"shoal/internal/base/memory"
	"shoal/internal/base/version"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/cachelease"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/eviction"
	"shoal/internal/observe/activity"
	"shoal/internal/replication/replog"
	"shoal/internal/sharing"
	"shoal/internal/wire/certs"
	"shoal/storage"
)

const anyState = engine.Loading | engine.Stale

// Family is what the commands describe and change.
type Family struct {
	Settings     *config.Store
	Keyspace     *storage.Keyspace
	Log          *replog.Log
	Memory       *memory.Governor
	Limit        *eviction.Limit
	Clients      *clients.Registry
	Users        *acl.Users
	CacheLeases  *cachelease.Table
	Stats        *engine.Stats
	Activity     *activity.Activity
	Logger       *slog.Logger
	Recent       *Recent
	Certificates *certs.Store
	Server       Server
	Waiters      func() engine.Waiters
	// Sharing is nil outside a cluster.
	Sharing *sharing.Node
}

// Server is what serves the clients.
type Server interface {
	Endpoints() []string
	Loops() int
	Poller() string
}

// Commands returns the family. INFO shows the given sections beside its own.
func (f Family) Commands(sections ...engine.InfoSection) []*engine.Spec {
	return []*engine.Spec{f.configCommand(), f.memoryCommand(), f.infoCommand(slices.Clone(sections)), {
		Name: "TIME", Arity: 1, Flags: anyState | engine.Fast, Group: engine.Server,
		Tips:    []string{"nondeterministic_output"},
		Summary: "Returns the server's clock, as Unix seconds and microseconds.",
		Run: func(c *engine.Call) error {
			now := time.Now()
			c.Reply.Array(2)
			c.Reply.BulkInt(now.Unix())
			c.Reply.BulkInt(int64(now.Nanosecond() / 1000))
			return nil
		},
	}, {
		Name: "MODULE", Arity: -2, Group: engine.Server, Summary: "Inspects modules.",
		Subcommands: []*engine.Spec{{
			Name: "LIST", Arity: 2, Flags: engine.Admin | engine.NoScript, Tips: []string{"nondeterministic_output_order"},
			Summary:    "Lists the modules.",
			Difference: "There are none. The filters are built in.",
			Run: func(c *engine.Call) error {
				c.Reply.Array(0)
				return nil
			},
		}},
	}, {
		Name: "LOLWUT", Arity: -1, Flags: engine.ReadOnly | engine.Fast, Group: engine.Server,
		Summary:    "Shows a picture and the version.",
		Difference: "There is one picture, whatever the arguments.",
		Run:        lolwut,
	}}
}

const picture = `    ><>      ><>
><>     ><>      ><>
    ><>      ><>
`

func lolwut(c *engine.Call) error {
	if len(c.Args) >= 3 && c.Is(1, "VERSION") {
		if _, err := c.Int(2); err != nil {
			return err
		}
	}
	c.Reply.Text(picture + "Shoal ver. " + version.Shoal + "\n")
	return nil
}
