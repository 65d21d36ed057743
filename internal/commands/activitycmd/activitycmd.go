// Package activitycmd holds the commands that show what a node is doing: SLOWLOG,
// LATENCY, MONITOR and TOPKEYS, and the sections of INFO on commands and errors.
// It imports the command package and what lies below it.
package activitycmd

import (
	"shoal/internal/engine"
	"shoal/internal/observe/bigkeys"
)

const (
	admin = engine.Admin | engine.Loading | engine.Stale

	varies    = "nondeterministic_output"
	everyNode = "request_policy:all_nodes"
)

// Commands returns the family.
func Commands(big *bigkeys.Finder) []*engine.Spec {
	return []*engine.Spec{slowlogCommand(), latencyCommand(), topKeysCommand(big), {
		Name: "MONITOR", Arity: 1, Flags: admin | engine.NoScript, Group: engine.Server,
		Summary:    "Shows every command that the node runs from now on.",
		Difference: "A monitor may still use keys. One that falls behind is closed at the `pubsub` limit of `client-output-buffer-limit`.",
		Run: func(c *engine.Call) error {
			if c.InTransaction() {
				return engine.Error("ERR MONITOR isn't allowed for DENY BLOCKING client")
			}
			c.Monitor()
			c.Reply.OK()
			return nil
		},
	}}
}
