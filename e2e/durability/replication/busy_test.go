package replication_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

func offset(t *testing.T, server *proc.Server, field string) int64 {
	t.Helper()
	n, err := strconv.ParseInt(server.Must(t, "INFO", "replication").Info()[field], 10, 64)
	rig.Check(t, err)
	return n
}

// loop repeats a command until stop is called.
func loop(t *testing.T, server *proc.Server, command ...string) (stop func()) {
	conn := server.Connect(t)
	ctx, cancel := context.WithCancel(t.Context())
	var reader sync.WaitGroup
	reader.Go(func() {
		for ctx.Err() == nil {
			if _, err := conn.Do(command...); err != nil {
				t.Error(err)
				return
			}
		}
	})
	stop = func() { cancel(); reader.Wait() }
	t.Cleanup(stop)
	return stop
}

// A reader that let one record through at each turn would be ended for it.
func TestAReplicaKeepsUpBetweenSlowReadersWithoutEndingThem(t *testing.T) {
	for _, program := range []proc.Program{proc.Shoal, proc.Valkey} {
		t.Run(string(program), func(t *testing.T) {
			t.Parallel()
			master, replica := start(t, program), start(t, proc.Shoal, "--enable-debug-command", "yes")
			follow(t, replica, master)
			stopOne, stopOther := loop(t, replica, "DEBUG", "SLEEP", "0.05"), loop(t, replica, "KEYS", "*x*")
			write(t, master, "k", 3000)
			replies, err := master.Connect(t).Pipeline([][]string{{"SET", "last", "1"}, {"WAIT", "1", "0"}})
			if err != nil || replies[1].String() != ":1" {
				t.Fatal(replies, err)
			}
			expect(t, replica, ":1", "EXISTS", "last")
			stopOne()
			stopOther()
			if errors := replica.Must(t, "INFO", "errorstats").Text; strings.Contains(errors, "TRYAGAIN") {
				t.Errorf("readers were ended: %s", errors)
			}
			awaitCopy(t, master, replica)
		})
	}
}

func TestWhatABusyReplicaSavesOrPassesOnHasEachWriteOnce(t *testing.T) {
	master := start(t, proc.Shoal)
	replica := start(t, proc.Shoal, "--appendonly", "yes", "--enable-debug-command", "yes", "--replicaof", master.Host, strconv.Itoa(master.Port))
	awaitCopy(t, master, replica)
	stopWriter, stopReader := keepWriting(t, master, 10), loop(t, replica, "DEBUG", "SLEEP", "0.03")
	chained := start(t, proc.Shoal)
	follow(t, chained, replica)
	for range 3 {
		proc.Eventually(t, "a rewrite starts", func() error { _, err := replica.Call("BGREWRITEAOF"); return err })
		replica.AwaitInfo(t, "aof_rewrite_scheduled", "0")
		replica.AwaitInfo(t, "aof_rewrite_in_progress", "0")
	}
	replica.Must(t, "SAVE")
	stopWriter()
	stopReader()
	awaitCopy(t, master, chained)

	for _, appendOnly := range []string{"yes", "no"} {
		replica.Kill()
		replica.Args = append(replica.Args, "--appendonly", appendOnly, "--repl-backlog-size", "1mb")
		rig.Check(t, replica.Restart())
		awaitCopy(t, master, replica)
	}
}

// fakeMaster is the master's end of a link, after the replica's greeting.
func fakeMaster(t *testing.T, replica *proc.Server) net.Conn {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	defer listener.Close()
	replica.Must(t, "REPLICAOF", "127.0.0.1", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	conn, err := listener.Accept()
	rig.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	rig.Check(t, conn.SetDeadline(time.Now().Add(proc.Patience)))
	_, err = io.WriteString(conn, "+OK\r\n+OK\r\n+OK\r\n")
	rig.Check(t, err)
	return conn
}

func sendSnapshot(t *testing.T, conn net.Conn, snapshot string) {
	t.Helper()
	_, err := fmt.Fprintf(conn, "+FULLRESYNC %s 0\r\n$%d\r\n%s", strings.Repeat("a", 40), len(snapshot), snapshot)
	rig.Check(t, err)
}

const noChecksum = "\xff\x00\x00\x00\x00\x00\x00\x00\x00"

func TestASnapshotThatCannotBeReadCostsNoData(t *testing.T) {
	const newer, array = "REDIS0099" + noChecksum, "REDIS0014\x1c\x01k" + noChecksum
	for _, c := range [][2]string{{"flush-before-load", newer}, {"disabled", newer}, {"swapdb", newer}, {"on-empty-db", array}} {
		replica := start(t, proc.Shoal, "--repl-diskless-load", c[0])
		replica.Must(t, "SET", "precious", "1")
		conn := fakeMaster(t, replica)
		sendSnapshot(t, conn, c[1])
		_, _ = io.Copy(io.Discard, conn) // until the replica hangs up
		expect(t, replica, ":1", "EXISTS", "precious")
	}
}

// queueAFailure returns a replica whose file ends in a write that will fail and a
// sound one, neither applied yet. Its master has gone.
func queueAFailure(t *testing.T) *proc.Server {
	t.Helper()
	replica := start(t, proc.Shoal, "--appendonly", "yes", "--enable-debug-command", "yes")
	conn := fakeMaster(t, replica)
	sendSnapshot(t, conn, "REDIS0011"+noChecksum)
	replica.AwaitInfo(t, "master_link_status", "up")
	replica.AwaitInfo(t, "aof_rewrite_in_progress", "0")
	send := func(command ...string) {
		_, err := conn.Write(wire.AppendCommand(nil, command...))
		rig.Check(t, err)
	}
	rig.Check(t, replica.Connect(t).Send("DEBUG", "SLEEP", "600"))
	proc.Eventually(t, "a write waits", func() error {
		if send("SET", "word", "text"); offset(t, replica, "slave_repl_offset") == offset(t, replica, "slave_read_repl_offset") {
			return fmt.Errorf("%s has no queue", replica)
		}
		return nil
	})
	send("SELECT", "2")
	send("SET", "word", "text")
	send("INCR", "word")
	send("SET", "later", "1")
	rig.Check(t, conn.(*net.TCPConn).CloseWrite())
	_, _ = io.Copy(io.Discard, conn)
	return replica
}

func TestAReplicaThatDiesBeforeALoggedWriteFailsStartsAndSyncs(t *testing.T) {
	master, replica := start(t, proc.Shoal), queueAFailure(t)
	replica.Kill()
	master.Must(t, "SET", "word", "1")
	replica.Args = append(replica.Args, "--replicaof", master.Host, strconv.Itoa(master.Port))
	rig.Check(t, replica.Restart())
	awaitCopy(t, master, replica)
}

func TestAWriteThatFailsAfterItWasLoggedDoesNotStopTheNextStart(t *testing.T) {
	replica := queueAFailure(t)
	replica.Must(t, "REPLICAOF", "NO", "ONE")
	replica.Must(t, "SET", "own", "1")
	replica.AwaitLog(t, "acknowledged writes may be lost")
	replica.Kill()
	rig.Check(t, replica.Restart())
	expect(t, replica, ":2", "EXISTS", "word", "later", "own")
	if got := pipeline(t, replica, [][]string{{"SELECT", "2"}, {"GET", "later"}})[1]; got != "1" {
		t.Errorf("the write after the one that failed left %q in its database", got)
	}
}

func TestAWriteJustAfterAFullSyncAndAPromotionSurvivesAKill(t *testing.T) {
	master, replica := start(t, proc.Shoal), start(t, proc.Shoal, "--appendonly", "yes")
	write(t, master, "k", 50_000)
	conn := replica.Connect(t)
	replica.Must(t, "REPLICAOF", master.Host, strconv.Itoa(master.Port))
	for up := false; !up; {
		reply, err := conn.Call("INFO", "replication")
		rig.Check(t, err)
		up = reply.Info()["master_link_status"] == "up"
	}
	replies, err := conn.Pipeline([][]string{{"REPLICAOF", "NO", "ONE"}, {"SET", "acknowledged", "1"}})
	replica.Kill()
	if err != nil || replies[1].Err() != nil {
		t.Fatal(replies, err)
	}
	rig.Check(t, replica.Restart())
	expect(t, replica, ":2", "EXISTS", "acknowledged", "k0")
}

func TestAFullSyncEndsUnderSmallBuffersAndABenchmark(t *testing.T) {
	master := start(t, proc.Shoal, "--repl-backlog-size", "1mb", "--client-output-buffer-limit", "replica 8mb 4mb 10")
	replica := start(t, proc.Shoal, "--appendonly", "yes")
	load, err := proc.Spawn(exec.CommandContext(t.Context(), proc.Tool(t, "valkey-benchmark"),
		"-h", master.Host, "-p", strconv.Itoa(master.Port), "-t", "set", "-d", "2000", "-P", "16", "-r", "10000", "-l", "-q"))
	rig.Check(t, err)
	defer load.Kill()
	proc.Eventually(t, "the master has data", func() error {
		if n, _ := master.Must(t, "DBSIZE").Int(); n < 9000 {
			return fmt.Errorf("%d keys", n)
		}
		return nil
	})
	follow(t, replica, master)
	synced, syncs := offset(t, replica, "slave_repl_offset"), info(t, master, "sync_full")
	proc.Eventually(t, "the replica follows through ten times its buffer", func() error {
		if gained := offset(t, replica, "slave_repl_offset") - synced; gained < 80<<20 {
			return fmt.Errorf("it has gained %d bytes", gained)
		}
		return nil
	})
	if now := info(t, master, "sync_full"); now != syncs {
		t.Errorf("it took %s full syncs to get there, and has had %s since", syncs, now)
	}
}

func TestAReplicaThatVanishesAsItAsksToSyncEndsNothing(t *testing.T) {
	master := start(t, proc.Shoal)
	for i := range 200 {
		conn, err := net.Dial("tcp", master.Addr())
		rig.Check(t, err)
		// Closing with a reply unread resets the connection.
		_, _ = io.WriteString(conn, "PING\r\n")
		_, _ = conn.Read(make([]byte, 1))
		_, _ = io.WriteString(conn, []string{"PSYNC ? -1\r\n", "SYNC\r\n"}[i%2])
		_ = conn.Close()
	}
	master.AwaitInfo(t, "connected_clients", "1")
	master.AwaitInfo(t, "connected_slaves", "0")
}
