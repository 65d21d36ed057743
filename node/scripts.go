package node

import "shoal/internal/commands/scriptcmd"

func (a *assembly) newScripts() *scriptcmd.Family {
	scripts := scriptcmd.New(&a.Keyspace.Catalog, a.engine.Memory, a.logger)
	a.commands = append(a.commands, scripts.Commands()...)
	a.sections = append(a.sections, scripts.Info()...)
	// The other farewells wait for running commands, so this one must be added last.
	a.starts = append(a.starts, func() error {
		a.farewells = append(a.farewells, scripts.Stop)
		return nil
	})
	return scripts
}
