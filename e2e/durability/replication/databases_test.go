package replication_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func startWithDigests(t *testing.T, program proc.Program, args ...string) *proc.Server {
	t.Helper()
	return start(t, program, append(args, "--enable-debug-command", "yes", "--repl-ping-replica-period", "3600")...)
}

// writeInSeveral begins and ends in database 3, so the next call needs no SELECT in the log.
func writeInSeveral(t *testing.T, server *proc.Server, key string) {
	t.Helper()
	pipeline(t, server, [][]string{
		{"SELECT", "3"}, {"RPUSH", key, "a"}, {"SET", "moved" + key, "1", "EX", "10000"}, {"MOVE", "moved" + key, "15"},
		{"SELECT", "1"}, {"PUBLISH", "news", "x"}, {"SET", "flushed", "1"}, {"FLUSHDB"},
		{"MULTI"}, {"SELECT", "0"}, {"INCR", key}, {"SELECT", "7"}, {"SADD", key, "b"}, {"COPY", key, key, "DB", "8"}, {"EXEC"},
		{"EVAL", "redis.call('INCR', 'n') redis.call('SELECT', 5) redis.call('INCR', 'n')", "0"},
		{"SWAPDB", "8", "9"}, {"SELECT", "3"}, {"RPUSH", key, "c"},
	})
}

func awaitDigests(t *testing.T, master *proc.Server, replicas ...*proc.Server) {
	t.Helper()
	for _, replica := range replicas {
		awaitCopy(t, master, replica)
		proc.Eventually(t, replica.String()+" has every database", func() error {
			if got, want := replica.Must(t, "DEBUG", "DIGEST").Text, master.Must(t, "DEBUG", "DIGEST").Text; got != want {
				return fmt.Errorf("it has\n%s\nand its master\n%s", replica.Must(t, "INFO", "keyspace").Text, master.Must(t, "INFO", "keyspace").Text)
			}
			return nil
		})
	}
}

func wantFullSyncs(t *testing.T, master *proc.Server, want string) {
	t.Helper()
	if full := info(t, master, "sync_full"); full != want {
		t.Errorf("%s full syncs, want %s", full, want)
	}
}

func TestDatabasesFollowThroughAChainAndASwapOfRoles(t *testing.T) {
	forEachPair(t, func(t *testing.T, m, r proc.Program) {
		top, middle, bottom := startWithDigests(t, m), startWithDigests(t, r), startWithDigests(t, m)
		writeInSeveral(t, top, "snapshot")
		follow(t, middle, top)
		writeInSeveral(t, top, "stream")
		awaitDigests(t, top, middle)
		follow(t, bottom, middle)
		writeInSeveral(t, top, "chained")
		awaitDigests(t, top, middle, bottom)
		expect(t, middle, ":1", "CLIENT", "KILL", "TYPE", "master")
		writeInSeveral(t, top, "missed")
		awaitDigests(t, top, middle, bottom)
		wantFullSyncs(t, top, "1")

		middle.Must(t, "REPLICAOF", "NO", "ONE")
		follow(t, top, middle)
		writeInSeveral(t, middle, "promoted")
		awaitDigests(t, middle, top, bottom)
		wantFullSyncs(t, middle, "1")
	})
}

func TestARestartedNodeResumesInItsDatabase(t *testing.T) {
	for _, appendOnly := range []string{"yes", "no"} {
		t.Run("appendonly "+appendOnly, func(t *testing.T) {
			t.Parallel()
			master := startWithDigests(t, proc.Shoal, "--save", "3600 1", "--appendonly", appendOnly)
			replica := startWithDigests(t, proc.Shoal, "--save", "3600 1", "--appendonly", appendOnly, "--replicaof", master.Host, strconv.Itoa(master.Port))
			awaitDigests(t, master, replica)
			for _, restarted := range []*proc.Server{replica, master} {
				writeInSeveral(t, master, "before")
				awaitDigests(t, master, replica)
				syncs := map[*proc.Server]string{replica: "1", master: "0"}[restarted]
				rig.Check(t, restarted.Terminate())
				rig.Check(t, restarted.Restart())
				writeInSeveral(t, master, "after")
				awaitDigests(t, master, replica)
				wantFullSyncs(t, master, syncs)
			}
		})
	}
}

func TestAReplicaKeepsADatabaseBeyondItsSettingAndSaysSo(t *testing.T) {
	master, replica := startWithDigests(t, proc.Shoal), startWithDigests(t, proc.Shoal, "--databases", "2")
	follow(t, replica, master)
	writeInSeveral(t, master, "k")
	awaitDigests(t, master, replica)
	proc.Eventually(t, "the replica says what to do", func() error {
		if log := replica.Log(); !strings.Contains(log, "but databases is 2: start this node with") {
			return fmt.Errorf("its log is %q", log)
		}
		return nil
	})
}

func TestAWritableReplicaFreesItsOwnExpiredKeysAndNoOthers(t *testing.T) {
	master, replica := startWithDigests(t, proc.Shoal), start(t, proc.Shoal, "--replica-read-only", "no")
	master.Must(t, "DEBUG", "SET-ACTIVE-EXPIRE", "0")
	follow(t, replica, master)
	pipeline(t, master, [][]string{{"SET", "the master's", "1", "PX", "1"}, {"WAIT", "1", "0"}})
	commands := [][]string{{"MULTI"}, {"SET", "kept", "1", "PX", "100"}, {"PERSIST", "kept"}, {"SET", "later", "1", "PX", "100"}, {"EXPIRE", "later", "1000"}, {"EXEC"}}
	for i := range 1000 {
		commands = append(commands, []string{"SELECT", strconv.Itoa(i % 2)}, []string{"SET", strconv.Itoa(i), "v", "PX", "200"})
	}
	pipeline(t, replica, commands)
	replica.AwaitInfo(t, "expired_keys", "1000")
	expect(t, replica, ":3", "DBSIZE")
}
