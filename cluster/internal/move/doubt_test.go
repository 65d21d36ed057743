package move

import (
	"testing"

	"shoal/internal/topology"
)

func TestOnlyACopyThatIsKnownToBeElsewhereIsReplaceable(t *testing.T) {
	set := topology.SlotSet{{First: 5, Last: 9}}
	ended := func(from, to topology.ShardID, outcome topology.Outcome, reason string) topology.EndedMigration {
		m := topology.Migration{Source: topology.Side{Shard: from}, Target: topology.Side{Shard: to}, Slots: set}
		return topology.EndedMigration{Migration: m, Outcome: outcome, Reason: reason}
	}
	out, in := ended("own", "other", topology.Moved, ""), ended("other", "own", topology.Moved, "")
	failed, forked := ended("other", "own", topology.Failed, "x"), ended("other", "own", topology.Failed, topology.ReasonTakeover)
	for name, test := range map[string]struct {
		record []topology.EndedMigration
		want   bool
	}{
		"no record":                   {nil, true},
		"moved out":                   {[]topology.EndedMigration{out}, false},
		"moved out and back in":       {[]topology.EndedMigration{out, in}, true},
		"failed":                      {[]topology.EndedMigration{failed}, false},
		"failed, and the source gone": {[]topology.EndedMigration{ended("gone", "own", topology.Failed, "x")}, true},
		"taken over":                  {[]topology.EndedMigration{out, forked}, true},
		"taken over, then failed":     {[]topology.EndedMigration{forked, failed}, true},
		"taken over, then in and out": {[]topology.EndedMigration{forked, in, out}, false},
	} {
		top := &topology.Topology{Shards: []topology.Shard{{ID: "other"}, {ID: "own"}}, Ended: test.record}
		if got := Irreplaceable(top, "own", set); (got.Len() == set.Len()) != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
