// Package servercmd holds the commands on the server as a whole: CONFIG, INFO,
// TIME and LOLWUT. It imports the command package and what lies below it.
package servercmd

import (
	"log/slog"
	"slices"
	"time"

	"shoal/internal/command"
	"shoal/internal/version"
)

const anyState = command.Loading | command.Stale

// Commands returns the family. INFO shows the given sections beside those that
// the engine itself can fill.
func Commands(log *slog.Logger, sections ...command.InfoSection) []*command.Spec {
	return []*command.Spec{configCommand(log), memoryCommand(), infoCommand(slices.Clone(sections)), {
		Name: "TIME", Arity: 1, Flags: anyState | command.Fast, Group: command.Server,
		Tips:    []string{"nondeterministic_output"},
		Summary: "Returns the server's clock, as Unix seconds and microseconds.",
		Run: func(c *command.Call) error {
			now := time.Now()
			c.Reply.Array(2)
			c.Reply.BulkInt(now.Unix())
			c.Reply.BulkInt(int64(now.Nanosecond() / 1000))
			return nil
		},
	}, {
		Name: "LOLWUT", Arity: -1, Flags: command.ReadOnly | command.Fast, Group: command.Server,
		Summary:    "Shows a picture and the version.",
		Difference: "There is one picture, whatever the arguments.",
		Run:        lolwut,
	}}
}

const picture = `    ><>      ><>
><>     ><>      ><>
    ><>      ><>
`

func lolwut(c *command.Call) error {
	if len(c.Args) >= 3 && c.Is(1, "VERSION") {
		if _, err := c.Int(2); err != nil {
			return err
		}
	}
	c.Reply.Text(picture + "Shoal ver. " + version.Shoal + "\n")
	return nil
}
