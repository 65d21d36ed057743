package node

import (
	"slices"

	"shoal/internal/command/aclcmd"
	"shoal/internal/command/connectioncmd"
	"shoal/internal/command/servercmd"
	"shoal/internal/command/tablecmd"
)

// wireCommands runs last, since INFO and HELP cover what the others have added.
func (a *assembly) wireCommands() error {
	a.engine.DescribeClient = connectioncmd.Describe
	a.sections = append(a.sections, aclcmd.Info(&a.engine.Refusals))
	a.commands = tablecmd.WithHelp(slices.Concat(
		a.commands,
		dataCommands(),
		aclcmd.Commands(),
		connectioncmd.Commands(),
		servercmd.Commands(a.logger, a.sections...),
		tablecmd.Commands(),
	))
	return nil
}
