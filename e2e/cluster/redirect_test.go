package cluster

import (
	"fmt"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestRedirects(t *testing.T) {
	c := rig.Run(t, rig.Options{Replicas: 1})
	owner, replica := c.MustShard(t, "foo")
	other := c.Nodes[0]
	moved := "-MOVED " + fooSlot + " " + owner.Addr()

	t.Run("MOVED", func(t *testing.T) {
		for _, n := range c.Without(owner) {
			conn := n.Connect(t)
			expect(t, conn, "SET foo 1", moved)
			expect(t, conn, "GET {foo}.tagged", moved)
			expect(t, conn, "PING", "+PONG")
		}
		expect(t, owner.Connect(t), "SET foo 1", "+OK")
	})

	t.Run("CROSSSLOT", func(t *testing.T) {
		const crossSlot = "-CROSSSLOT Keys in request don't hash to the same slot"
		conn := owner.Connect(t)
		expect(t, conn, "MSET foo 1 a 2", crossSlot)
		expect(t, conn, "MSET {foo}1 1 {foo}2 2", "+OK")
		expect(t, conn, "DEL {foo}1 {foo}2", ":2")
		expect(t, conn, "SELECT 1", "+OK")
		expect(t, conn, "MSET foo 1 a 2", crossSlot)
	})

	t.Run("transactions", func(t *testing.T) {
		conn := other.Connect(t)
		expect(t, conn, "MULTI", "+OK")
		expect(t, conn, "SET b 1", "+QUEUED")
		expect(t, conn, "SET foo 1", moved)
		expect(t, conn, "EXEC", "-EXECABORT...")
		expect(t, conn, "GET b", "$nil")

		conn = owner.Connect(t)
		expect(t, conn, "MULTI", "+OK")
		expect(t, conn, "SET foo 2", "+QUEUED")
		expect(t, conn, "SET a 2", "+QUEUED")
		expect(t, conn, "EXEC", "-CROSSSLOT...")
		expect(t, conn, "GET a", "$nil")
	})

	t.Run("READONLY", func(t *testing.T) {
		owner.Must(t, "SET", "foo", "copied")
		conn := replica.Connect(t)
		expect(t, conn, "READONLY", "+OK")
		proc.Eventually(t, "the replica has the key", func() error {
			reply, err := conn.Call("GET", "foo")
			if err == nil && reply.Text != "copied" {
				return fmt.Errorf("it has %s", reply)
			}
			return err
		})
		expect(t, conn, "SET foo 3", moved)
		expect(t, conn, "GET b", "-MOVED 3300 "+other.Addr())
		expect(t, conn, "FLUSHALL", "-READONLY...")
		expect(t, conn, "READWRITE", "+OK")
		expect(t, conn, "GET foo", moved)
	})

	t.Run("ASK and TRYAGAIN", func(t *testing.T) {
		source, target := owner.Connect(t), other.Connect(t)
		ask := "-ASK " + fooSlot + " " + other.Addr()
		migrate := fmt.Sprintf(`MIGRATE %s %d "" 0 5000 KEYS `, other.Host, other.Port)
		expect(t, source, "MSET foo 1 {foo}2 2", "+OK")
		expect(t, target, "CLUSTER SETSLOT "+fooSlot+" IMPORTING "+owner.ID, "+OK")
		expect(t, source, "CLUSTER SETSLOT "+fooSlot+" MIGRATING "+other.ID, "+OK")
		expect(t, source, "GET foo", `"1"`)
		expect(t, source, "SET {foo}new 1", ask)

		expect(t, source, migrate+"foo", "+OK")
		expect(t, source, "GET foo", ask)
		expect(t, source, "MGET foo {foo}2", "-TRYAGAIN...")
		expect(t, source, "CLUSTER GETKEYSINSLOT "+fooSlot+" 10", `*["{foo}2"]`)
		expect(t, source, "CLUSTER SETSLOT "+fooSlot+" NODE "+other.ID, "-ERR Can't assign hashslot...")
		expect(t, target, "GET foo", moved)
		expect(t, target, "ASKING", "+OK")
		expect(t, target, "GET foo", `"1"`)
		expect(t, target, "GET foo", moved)
		expect(t, target, "ASKING", "+OK")
		expect(t, target, "MGET foo {foo}2", "-TRYAGAIN...")

		expect(t, source, migrate+"{foo}2", "+OK")
		expect(t, target, "CLUSTER SETSLOT "+fooSlot+" NODE "+other.ID, "+OK")
		expect(t, source, "CLUSTER SETSLOT "+fooSlot+" NODE "+other.ID, "+OK")
		expect(t, target, "MGET foo {foo}2", `*["1" "2"]`)
		expect(t, source, "GET foo", "-MOVED "+fooSlot+" "+other.Addr())
		c.MustSettle(t)
		_, targetReplica := c.MustShard(t, "foo")
		awaitReply(t, targetReplica, "2", "CLUSTER", "COUNTKEYSINSLOT", fooSlot)
		awaitReply(t, replica, "0", "CLUSTER", "COUNTKEYSINSLOT", fooSlot)
	})
}

func TestUnservedSlotIsClusterDown(t *testing.T) {
	n := rig.Empty(t, rig.Options{Args: []string{"--cluster-require-full-coverage", "no"}}).MustAdd(t, 1)[0]
	conn := n.Connect(t)
	expect(t, conn, "SET foo 1", "-CLUSTERDOWN Hash slot not served")
	expect(t, conn, "CLUSTER ADDSLOTSRANGE 0 16383", "+OK")
	awaitReply(t, n, "OK", "SET", "foo", "1")

	expect(t, conn, "CLUSTER DELSLOTS "+fooSlot, "+OK")
	expect(t, conn, "GET foo", "-CLUSTERDOWN Hash slot not served")
	expect(t, conn, "SET b 1", "+OK")
	expect(t, conn, "CONFIG SET cluster-require-full-coverage yes", "+OK")
	awaitReply(t, n, "CLUSTERDOWN The cluster is down", "GET", "b")

	expect(t, conn, "CLUSTER ADDSLOTS "+fooSlot, "+OK")
	awaitReply(t, n, "1", "GET", "foo")
}
