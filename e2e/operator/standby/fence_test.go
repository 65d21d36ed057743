package standby_test

import (
	"fmt"
	"testing"

	"shoal/e2e/internal/proc"
)

// A client writes just before the fence, and the tool is killed just after it.
func TestAFollowThatWasKilledAfterItsFenceChecksAgain(t *testing.T) {
	t.Parallel()
	source, standby := cluster(t, 1, 0), cluster(t, 1, 0)
	node := standby.Nodes[0].Server
	fence := func(term int) {
		node.Must(t, "CLUSTER", "SET-STANDBY", fmt.Sprintf(`{"term":%d,"state":"fenced"}`, term))
		awaitReply(t, node, "against a standby", "SET", "late", "v")
	}
	node.Must(t, "SET", "late", "v")
	fence(1)
	proc.Operate(t, false, "If that follow was interrupted", "status", address(standby))
	follow(t, source, standby).Ends(t, false, "already holds 1 keys")
	awaitReply(t, node, "2", "APPEND", "late", "w")

	fence(3)
	proc.Operate(t, true, "takes writes again", "promote", address(standby))
	node.Must(t, "SET", "late", "v")

	fence(5)
	source.Nodes[0].Must(t, "SET", "k", "v")
	follow(t, source, standby, "--replace").Says(t, caughtUp)
	awaitSame(t, source, standby)
}
