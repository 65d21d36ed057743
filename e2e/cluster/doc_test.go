// Package cluster tests a cluster of real processes as clients and operators
// use it. The tests of failures are in ../faults.
package cluster

import (
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// fooSlot is the slot of the key foo, which the last of three masters owns.
const fooSlot = "12182"

// expect sends a command, and compares the reply as Reply.String renders it. A
// want that ends in "..." is a prefix.
func expect(t *testing.T, conn *wire.Conn, line, want string) {
	t.Helper()
	args, err := wire.Split(line)
	rig.Check(t, err)
	reply, err := conn.Do(args...)
	rig.Check(t, err)
	got := reply.String()
	if prefix, open := strings.CutSuffix(want, "..."); got != want && (!open || !strings.HasPrefix(got, prefix)) {
		t.Errorf("%s\n got %s\nwant %s", line, got, want)
	}
}

// awaitReply repeats a command, on new connections, until the reply's text is want.
func awaitReply(t *testing.T, n *rig.Node, want string, args ...string) {
	t.Helper()
	proc.Eventually(t, n.String()+" answers "+want, func() error {
		reply, err := n.Do(args...)
		if err == nil && reply.Text != want {
			return wire.ServerError("it answers " + strconv.Quote(reply.Text))
		}
		return err
	})
}
