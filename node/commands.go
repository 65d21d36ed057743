package node

import (
	"slices"

	"shoal/internal/command/aclcmd"
	"shoal/internal/command/connectioncmd"
	"shoal/internal/command/datacmd"
	"shoal/internal/command/servercmd"
	"shoal/internal/command/tablecmd"
	"shoal/internal/command/trackingcmd"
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
