// Package activitycmd holds the commands that show what a node is doing: SLOWLOG,
// LATENCY, MONITOR and TOPKEYS, and the sections of INFO on commands and errors.
// It imports the command package and what lies below it.
package activitycmd

import (
	"shoal/internal/bigkeys"
	"shoal/internal/command"
)

const (
	admin = command.Admin | command.Loading | command.Stale

	varies    = "nondeterministic_output"
	everyNode = "request_policy:all_nodes"
)

// Commands returns the family.
func Commands(big *bigkeys.Finder) []*command.Spec {
	return []*command.Spec{slowlogCommand(), latencyCommand(), topKeysCommand(big), {
		Name: "MONITOR", Arity: 1, Flags: admin | command.NoScript, Group: command.Server,
		Summary:    "Shows every command that the node runs from now on.",
		Difference: "A monitor may still use keys. One that falls behind is closed at the `pubsub` limit of `client-output-buffer-limit`.",
		Run: func(c *command.Call) error {
			if c.InTransaction() {
				return command.Error("ERR MONITOR isn't allowed for DENY BLOCKING client")
			}
			c.Monitor()
			c.Reply.OK()
			return nil
		},
	}}
}
