package node

import (
	"slices"
	"sync/atomic"

	"shoal/cluster"
)

// clientAccess tells nothing until the users have been configured, which is before any start.
func (a *assembly) clientAccess() func() cluster.Access {
	var configured atomic.Bool
	a.starts = slices.Insert(a.starts, 0, func() error {
		configured.Store(true)
		return nil
	})
	return func() cluster.Access {
		switch anonymous := a.engine.Users.Anonymous(); {
		case !configured.Load():
		case anonymous == nil:
			return cluster.AccessGuarded
		case anonymous.Unrestricted():
			return cluster.AccessOpen
		}
		return ""
	}
}
