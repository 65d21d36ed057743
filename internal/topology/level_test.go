package topology

import (
	"errors"
	"strings"
	"testing"
)

// future stands for a change of the next release.
type future struct{ MarkFailed }

func (future) level() Level { return Spoken + 1 }

func TestANewerChangeWaitsForEveryNode(t *testing.T) {
	top, change := sample(t), future{MarkFailed{"e", true}}
	for _, id := range []NodeID{"a", "b", "e", "r"} {
		if _, err := top.Apply(change); err == nil || !strings.HasPrefix(err.Error(), "Node "+string(id)) {
			t.Fatalf("before the upgrade of %s: %v", id, err)
		}
		top = apply(t, top, Announce{id, Profile{Level: Spoken + 1}})
	}
	back := []Change{Announce{"a", Profile{Level: Spoken}}, joinOf(lone("old"))}
	apply(t, top, back...)

	top, err := top.Apply(change)
	if err != nil || top.Validate() == nil {
		t.Fatalf("this release takes the result for one of its own, or: %v", err)
	}
	for _, change := range back {
		if _, err := top.Apply(change); !errors.Is(err, errOldNode) {
			t.Errorf("%+v: %v", change, err)
		}
	}
}
