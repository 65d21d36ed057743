package troubleshooting_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestKeysOfOneNameInTwoDatabasesAreToldApart(t *testing.T) {
	node := rig.Run(t, rig.Options{Masters: 1}).Nodes[0]
	conn := node.Connect(t)
	send(t, conn, "SETRANGE k 5000 x", "SELECT 7", "SETRANGE k 90000 x", "RPUSH list a b")
	match(t, "the ranking", mustTool(t, "bigkeys", node.Addr()), `MASTER +DB +KEY\n.* 90,001 .* 7 +k\n.* 5,001 .* 0 +k\n.* 7 +list\n`)
	usage := send(t, conn, "MEMORY USAGE k")[0].String()
	match(t, "the node's view", node.Must(t, "TOPKEYS", "MEMORY").String(), `"bytes" `+usage+` "length" :90001 "db" :7`)
	match(t, "the status", mustTool(t, "status", node.Addr()), `Keys by database: 1 in 0; 2 in 7\.\n.*Keys in service: 3\.`)

	proc.Eventually(t, "the hot keys", func() error {
		send(t, conn, slices.Repeat([]string{"SELECT 7", "STRLEN k", "STRLEN k", "STRLEN k", "SELECT 0", "STRLEN k"}, 500)...)
		if out := mustTool(t, "hotkeys", node.Addr()); !regexp.MustCompile(`DB +KEY\n.* 7 +k\n.* 0 +k\n`).MatchString(out) {
			return fmt.Errorf("got %s", out)
		}
		return nil
	})
}

func TestStatusNamesANodeThatLacksADatabaseInUse(t *testing.T) {
	c := rig.Run(t, rig.Options{Masters: 1})
	first := c.Nodes[0]
	small := proc.Run(t, proc.Options{Args: []string{"--cluster-enabled", "yes", "--cluster-databases", "7"}})
	mustTool(t, "add-node", small.Addr(), first.Addr(), "--empty")
	send(t, first.Connect(t), "SELECT 7", "SET k v")
	proc.Operate(t, false, "Database 7 holds keys, and clients cannot select it on "+small.Addr(), "status", first.Addr())
}

func TestANodeWithKeysInAnotherDatabaseIsNotEmpty(t *testing.T) {
	c := rig.Run(t, rig.Options{Masters: 1})
	other := rig.Run(t, rig.Options{Masters: 1}).Nodes[0]
	send(t, other.Connect(t), "SELECT 7", "SET k v")
	proc.Operate(t, false, "holds keys (1)", "add-node", other.Addr(), c.Nodes[0].Addr())
}
