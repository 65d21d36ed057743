// Package servercmd holds the commands on the server as a whole: CONFIG, INFO,
// TIME and LOLWUT. It imports the command package and what lies below it.
package servercmd

import (
	"log/slog"
	"slices"
	"time"

	"shoal/internal/base/version"
	"shoal/internal/engine"
)

const anyState = engine.Loading | engine.Stale

// Commands returns the family. INFO shows the given sections beside those that
// the engine itself can fill.
func Commands(log *slog.Logger, sections ...engine.InfoSection) []*engine.Spec {
	return []*engine.Spec{configCommand(log), memoryCommand(), infoCommand(slices.Clone(sections)), {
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
