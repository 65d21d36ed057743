package persistence

import (
	"fmt"
	"slices"
)

// checkDatabases returns an error if keys are in a database that no client can select.
func (f *Files) checkDatabases() error {
	s := f.Settings.Current()
	setting, count := "databases", s.Databases
	if f.Control.State().OneSlot() { // a Sentinel group counts as a standalone node does
		setting, count = "cluster-databases", s.ClusterDatabases
	}
	for _, db := range slices.Backward(f.Keys.Databases()) {
		if int(db) >= count && f.Keys.VisibleIn(db).Keys > 0 {
			return fmt.Errorf("database %d has keys, but %s is %d: start this node with %s %d or more", db, setting, count, setting, db+1)
		}
	}
	return nil
}

// databaseWatcher returns a step that reports such keys as they come from a node that
// has more databases. Refusing them would leave acknowledged writes with a copy too few.
func (f *Files) databaseWatcher() func() {
	reported := false
	return func() {
		err := f.checkDatabases()
		if err != nil && !reported {
			f.Logger.Error("this node keeps keys that its clients cannot reach, and will not start again as it is set", "error", err)
		}
		reported = err != nil
	}
}
