package node

import (
	"slices"

	"shoal/internal/command/connectioncmd"
	"shoal/internal/command/servercmd"
	"shoal/internal/command/tablecmd"
)

// wireCommands runs last, since INFO and HELP cover what the others have added.
func (a *assembly) wireCommands() error {
	a.commands = tablecmd.WithHelp(slices.Concat(
		a.commands,
		dataCommands(),
		connectioncmd.Commands(),
		servercmd.Commands(a.logger, a.sections...),
		tablecmd.Commands(),
	))
	return nil
}
