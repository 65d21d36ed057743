// Package activitycmd holds the commands that show what a node is doing: SLOWLOG,
// COMMANDLOG, LATENCY, MONITOR and TOPKEYS, and the sections of INFO on commands and errors.
// It imports engine and what lies below it.
package activitycmd

import (
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/observe/activity"
	"shoal/internal/observe/bigkeys"
)

const (
	admin = engine.Admin | engine.Loading | engine.Stale

	varies    = "nondeterministic_output"
	everyNode = "request_policy:all_nodes"
)

// Family is what the commands read.
type Family struct {
	Settings *config.Store
	Activity *activity.Activity
	BigKeys  *bigkeys.Finder
}

// Commands returns the family.
func (f Family) Commands() []*engine.Spec {
	return append(f.logCommands(), f.latencyCommand(), f.topKeysCommand(), &engine.Spec{
		Name: "MONITOR", Arity: 1, Flags: admin | engine.NoScript, Group: engine.Server,
		Summary:    "Shows every command that the node runs from now on.",
		Difference: "A monitor may still use keys. One that falls behind is closed at the `pubsub` limit of `client-output-buffer-limit`.",
		Run: func(c *engine.Call) error {
			if c.InTransaction() {
				return engine.Error("ERR MONITOR isn't allowed for DENY BLOCKING client")
			}
			c.Client.Monitor()
			return c.OK()
		},
	})
}
