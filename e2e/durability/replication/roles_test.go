package replication_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestFailoverSwapsRolesAndLosesNothing(t *testing.T) {
	forEachPair(t, func(t *testing.T, m, r proc.Program) {
		master, replica := start(t, m), start(t, r)
		follow(t, replica, master)
		write(t, master, "k", 500)
		want := len(contents(t, master))
		master.Must(t, "FAILOVER", "TO", replica.Host, strconv.Itoa(replica.Port))
		replica.AwaitInfo(t, "role", "master")
		master.AwaitInfo(t, "master_failover_state", "no-failover")
		expect(t, replica, ":"+strconv.Itoa(want), "DBSIZE")
		expect(t, master, "-READONLY", "SET", "k", "1")
		write(t, replica, "new", 100)
		awaitCopy(t, replica, master)
		if full := info(t, replica, "sync_full"); full != "0" {
			t.Errorf("%s full syncs, want none", full)
		}
	})
}

func TestAFailoverThatCannotFinishLeavesTheMaster(t *testing.T) {
	master, replica := start(t, proc.Shoal), start(t, proc.Shoal)
	follow(t, replica, master)
	rig.Check(t, replica.Freeze())
	master.Must(t, "SET", "k", "1")
	master.Must(t, "FAILOVER", "TIMEOUT", "50")
	expect(t, master, "+OK", "SET", "k", "2")

	for _, plan := range [][]string{{"FAILOVER"}, {"FAILOVER", "TO", replica.Host, strconv.Itoa(replica.Port), "TIMEOUT", "1", "FORCE"}} {
		master.Must(t, plan...)
		master.AwaitInfo(t, "master_failover_state", map[bool]string{false: "waiting-for-sync", true: "failover-in-progress"}[len(plan) > 1])
		expect(t, master, "-ERR REPLICAOF not allowed while failing over.", "REPLICAOF", "NO", "ONE")
		master.Must(t, "FAILOVER", "ABORT")
		expect(t, master, "+OK", "SET", "k", "3")
	}
}

func TestWait(t *testing.T) {
	forEachPair(t, func(t *testing.T, m, r proc.Program) {
		master, replica := start(t, m, "--appendonly", "yes"), start(t, r, "--appendonly", "yes", "--appendfsync", "always")
		follow(t, replica, master)
		conn := master.Connect(t)
		check := func(want string, wait ...string) {
			t.Helper()
			if replies, err := conn.Pipeline([][]string{{"INCR", "n"}, wait}); err != nil || replies[1].String() != want {
				t.Fatalf("%v: got %v (%v), want %s", wait, replies, err, want)
			}
		}
		check(":1", "WAIT", "1", "0")
		check("*[:1 :1]", "WAITAOF", "1", "1", "0")
		rig.Check(t, replica.Freeze())
		check(":0", "WAIT", "1", "20")
		check("*[:1 :0]", "WAITAOF", "1", "0", "0")
		rig.Check(t, replica.Thaw())
		check(":1", "WAIT", "1", "0")
	})
}

func TestAWaitEndsWhenTheMasterStepsDown(t *testing.T) {
	master, other := start(t, proc.Shoal), start(t, proc.Shoal)
	conn := master.Connect(t)
	rig.Check(t, conn.Send("WAIT", "1", "0"))
	master.AwaitInfo(t, "blocked_clients", "1")
	follow(t, master, other)
	if reply, err := conn.Receive(); err != nil || !strings.HasPrefix(reply.String(), "-UNBLOCKED") {
		t.Fatal(reply, err)
	}
}

func TestAReplicaNeverShowsAnExpiredKey(t *testing.T) {
	master, replica := start(t, proc.Shoal), start(t, proc.Shoal)
	follow(t, replica, master)
	_, err := master.Connect(t).Pipeline([][]string{{"SET", "k", "v", "PX", "1500"}, {"WAIT", "1", "0"}})
	rig.Check(t, err)
	rig.Check(t, master.Freeze())
	proc.Eventually(t, "the key is hidden", func() error {
		if reply := replica.Must(t, "GET", "k"); !reply.Nil {
			return fmt.Errorf("it is %v", reply)
		}
		return nil
	})
	expect(t, replica, ":0", "EXISTS", "k")
	expect(t, replica, ":-2", "TTL", "k")
	expect(t, replica, "*[]", "KEYS", "*")
	if keys, err := replica.Connect(t).Scan(); err != nil || len(keys) > 0 {
		t.Fatal("a scan found", keys, err)
	}
	rig.Check(t, master.Thaw())
	proc.Eventually(t, "the master deletes the key", func() error {
		if reply := replica.Must(t, "DBSIZE"); reply.Text != "0" {
			return fmt.Errorf("%v keys", reply)
		}
		return nil
	})
}

func TestReplicaSettings(t *testing.T) {
	master, replica := start(t, proc.Shoal), start(t, proc.Shoal, "--replica-priority", "7")
	follow(t, replica, master)
	port := strconv.Itoa(master.Port)
	expect(t, replica, "+OK Already connected", "SLAVEOF", master.Host, port)
	expect(t, replica, `*["replicaof" "127.0.0.1 `+port+`"]`, "CONFIG", "GET", "replicaof")
	expect(t, replica, `*["slave" "127.0.0.1" :`+port+` "connected" :`, "ROLE")
	if role := master.Must(t, "ROLE"); role.Elems[0].Text != "master" || role.Elems[2].Elems[0].Elems[1].Text != strconv.Itoa(replica.Port) {
		t.Errorf("the master's ROLE is %v", role)
	}
	replica.AwaitInfo(t, "slave_priority", "7")

	expect(t, replica, "-READONLY", "SET", "local", "1")
	replica.Must(t, "CONFIG", "SET", "replica-read-only", "no")
	replica.Must(t, "SET", "local", "1")
	replica.Must(t, "DEL", "local")
	master.Must(t, "SET", "k", "v")
	awaitCopy(t, master, replica)

	master.Kill()
	replica.AwaitInfo(t, "master_link_status", "down")
	expect(t, replica, `"v"`, "GET", "k")
	replica.Must(t, "CONFIG", "SET", "replica-serve-stale-data", "no")
	expect(t, replica, "-MASTERDOWN", "GET", "k")
	replica.Must(t, "REPLICAOF", "NO", "ONE")
	expect(t, replica, `"v"`, "GET", "k")
}

func TestMinReplicasToWrite(t *testing.T) {
	master, replica := start(t, proc.Shoal, "--min-replicas-to-write", "1"), start(t, proc.Shoal)
	awaitReply := func(want string) {
		t.Helper()
		proc.Eventually(t, "SET answers "+want, func() error {
			if reply, err := master.Do("SET", "k", "v"); err != nil || !strings.HasPrefix(reply.String(), want) {
				return fmt.Errorf("got %v (%w)", reply, err)
			}
			return nil
		})
	}
	expect(t, master, "-NOREPLICAS", "SET", "k", "v")
	follow(t, replica, master)
	awaitReply("+OK")
	master.Must(t, "CONFIG", "SET", "min-replicas-max-lag", "1")
	rig.Check(t, replica.Freeze())
	awaitReply("-NOREPLICAS")
	expect(t, master, `"v"`, "GET", "k")
	rig.Check(t, replica.Thaw())
	awaitReply("+OK")
}

func TestAReplicaLogsInToItsMaster(t *testing.T) {
	master, replica := start(t, proc.Valkey), start(t, proc.Shoal)
	master.Must(t, "SET", "k", "v")
	master.Must(t, "CONFIG", "SET", "requirepass", "open sesame")
	replica.Must(t, "REPLICAOF", master.Host, strconv.Itoa(master.Port))
	proc.Eventually(t, "the replica names the setting", func() error {
		if log := replica.Log(); !strings.Contains(log, "masterauth") {
			return fmt.Errorf("its log is %q", log)
		}
		return nil
	})
	replica.Must(t, "CONFIG", "SET", "masterauth", "open sesame")
	replica.AwaitInfo(t, "master_link_status", "up")
	expect(t, replica, `"v"`, "GET", "k")
}

func TestRefusalsAreValkeys(t *testing.T) {
	shoal, valkey := start(t, proc.Shoal), start(t, proc.Valkey)
	for line := range strings.Lines(`REPLCONF
		REPLCONF x
		REPLCONF a b
		REPLCONF listening-port x
		REPLCONF rdb-only 2
		REPLCONF capa unknown
		REPLICAOF a b
		REPLICAOF a 99999
		REPLICAOF no one
		ROLE
		WAIT a 0
		WAIT 0 -1
		WAIT 0 a
		WAIT 0 9223372036854775807
		WAIT -1 0
		WAIT 1 1
		WAITAOF 1 0 0
		WAITAOF 2 0 0
		WAITAOF a 0 0
		WAITAOF 0 -1 0
		WAITAOF 0 a 0
		WAITAOF 0 1 1
		FAILOVER
		FAILOVER ABORT
		FAILOVER ABORT FORCE
		FAILOVER TIMEOUT 0
		FAILOVER TIMEOUT a
		FAILOVER TO a b
		FAILOVER FORCE FORCE
		PSYNC a b
		PSYNC a 1 FAILOVER`) {
		command := strings.Fields(line)
		want, err := valkey.Do(command...)
		rig.Check(t, err)
		if got, err := shoal.Do(command...); err != nil || got.String() != want.String() {
			t.Errorf("%v: got %v (%v), want %v", command, got, err, want)
		}
	}
}
