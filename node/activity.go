package node

import "shoal/internal/commands/activitycmd"

func (a *assembly) wireActivity() error {
	a.background(a.engine.BigKeys.Run)
	a.Control.Observe(a.engine.ForgetSlotLoads)
	a.commands = append(a.commands, activitycmd.Commands(a.engine.BigKeys)...)
	a.sections = append(a.sections, activitycmd.Sections(a.engine)...)
	return nil
}
