package node

import "context"

func (a *assembly) wireMemory() error {
	governor := a.engine.Memory
	if err := governor.Check(a.logger); err != nil {
		return err
	}
	if limit := a.Settings.Current().MaxMemory; limit > governor.Budgets().Keys {
		a.logger.Warn("maxmemory does not fit in the memory limit, so a lower one applies", "maxmemory", limit, "applies", governor.Budgets().Keys)
	}
	a.background(func(ctx context.Context) { governor.Run(ctx, a.logger) })
	return a.Keyspace.Map()
}
