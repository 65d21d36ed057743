package engine

import (
	"context"
	"errors"
	"slices"

	"shoal/internal/base/database"
	"shoal/internal/topology"
)

// Levels is a cluster's record of the features that it uses.
type Levels interface {
	Uses(level topology.Level) bool
	// Use commits a level, or says which node does not speak it.
	Use(ctx context.Context, level topology.Level) error
}

// lacksLevel reports whether the plan, run in a database, may write what a node of
// an older release could not read, and the cluster has yet to rule such a node out.
func (w *Worker) lacksLevel(db database.ID) bool {
	p := &w.plan
	if db == 0 && p.flags&(Recent|CrossesDatabases|Selects) == 0 {
		return false
	}
	recent := db != 0 || p.flags&(Recent|CrossesDatabases) != 0 || slices.ContainsFunc(p.selects, func(s selection) bool { return s.db != 0 })
	return recent && p.writes() && !p.queueing && w.engine.belowLevel()
}

func (e *Engine) belowLevel() bool { return e.Levels != nil && !e.Levels.Uses(topology.LevelDatabases) }

func (w *Worker) raiseLevel() error {
	w.call.LeaveLoop()
	err := w.engine.Levels.Use(w.call.Context(), topology.LevelDatabases)
	if _, refused := errors.AsType[topology.Refusal](err); err != nil && !refused {
		return Error("CLUSTERDOWN This is the cluster's first use of the feature, which a majority of the voters must record: " + err.Error())
	}
	return err
}
