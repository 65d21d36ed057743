package standby_test

import (
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/rig"
	"shoal/slots"
)

func TestAMasterWithoutSlotsHearsOfTheLag(t *testing.T) {
	t.Parallel()
	source, standby := cluster(t, 2, 0), cluster(t, 1, 0)
	drained := source.Nodes[1]
	rig.Check(t, move.Move{Spelling: move.Valkey, Source: drained, Target: source.Nodes[0], First: slots.Count / 2, Last: slots.Count - 1}.Run())
	follow(t, source, standby).Says(t, caughtUp)
	awaitReply(t, drained.Server, "state=following", "INFO", "cluster")
}
