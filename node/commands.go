package node

import (
	"slices"

	"shoal/internal/commands/aclcmd"
	"shoal/internal/commands/connectioncmd"
	"shoal/internal/commands/datacmd"
	"shoal/internal/commands/servercmd"
	"shoal/internal/commands/tablecmd"
	"shoal/internal/commands/trackingcmd"
)

// wireCommands runs last, since INFO and HELP cover what the others have added.
func (a *assembly) wireCommands() error {
	a.engine.DescribeClient = connectioncmd.Describe
	a.sections = append(a.sections, aclcmd.Info(&a.engine.Refusals))
	a.Control.Observe(a.engine.StateChanged)
	a.sections = slices.Concat(a.sections, connectioncmd.Sections(a.engine), trackingcmd.Sections(&a.engine.Clients.Tracking))
	a.commands = tablecmd.WithHelp(slices.Concat(
		a.commands,
		datacmd.Commands(),
		aclcmd.Commands(),
		connectioncmd.Commands(),
		trackingcmd.Commands(),
		servercmd.Commands(a.logger, a.sections...),
		tablecmd.Commands(),
	))
	return nil
}
