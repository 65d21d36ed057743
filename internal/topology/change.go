package topology

import (
	"cmp"
	"reflect"
)

// Change is one step from a topology to the next.
type Change interface {
	// apply edits t, a private copy, which is discarded on an error.
	apply(t *Topology) error
}

// Refusal is the reason why a change does not apply, worded for the operator.
// It is the only kind of error that Apply returns.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ErrStale refuses a change that builds on a state that has passed.
const ErrStale Refusal = "The topology has changed meanwhile, please try again"

// ErrDissolved refuses every change once the cluster has dissolved.
const ErrDissolved Refusal = "The cluster has dissolved into another"

// UnknownNode refuses a change that names a node outside the cluster.
func UnknownNode(id NodeID) Refusal { return Refusal("Unknown node " + string(id)) }

// Apply returns the topology after all of the changes, or the first refusal. If
// they are already true it returns t itself. A change that leaves a migration
// unable to commit also ends it.
func (t *Topology) Apply(changes ...Change) (*Topology, error) {
	if t.DissolvedInto != "" {
		return nil, ErrDissolved
	}
	next := t.clone()
	for _, change := range changes {
		if err := next.CheckLevel(change); err != nil {
			return nil, err
		}
		next.Level = max(next.Level, levelOf(change))
		if err := change.apply(next); err != nil {
			return nil, err
		}
		next.failMigrations(next.obstacle)
		next.lapseDeclarations()
	}
	if err := cmp.Or(next.checkOneShard(), next.checkStandby()); err != nil {
		return nil, err
	}
	if reflect.DeepEqual(t, next) {
		return t, nil
	}
	next.Version++
	return next, nil
}
