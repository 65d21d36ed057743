package replication_test

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
)

// pairs lists a master and a replica, in each way that involves Shoal.
var pairs = [][2]proc.Program{
	{proc.Shoal, proc.Shoal}, {proc.Shoal, proc.Valkey}, {proc.Valkey, proc.Shoal}, {proc.Shoal, proc.Redis}, {proc.Redis, proc.Shoal},
}

func forEachPair(t *testing.T, test func(t *testing.T, master, replica proc.Program)) {
	for _, pair := range pairs {
		t.Run(fmt.Sprintf("%s to %s", pair[0], pair[1]), func(t *testing.T) {
			t.Parallel()
			test(t, pair[0], pair[1])
		})
	}
}

func TestSyncStreamAndResume(t *testing.T) {
	for _, diskless := range []string{"yes", "no"} {
		t.Run("diskless "+diskless, func(t *testing.T) {
			forEachPair(t, func(t *testing.T, m, r proc.Program) {
				master, replica := start(t, m, "--repl-diskless-sync", diskless), start(t, r)
				write(t, master, "before", 1000)
				replica.Must(t, "SET", "its own", "1")
				follow(t, replica, master)
				write(t, master, "after", 1000)
				awaitCopy(t, master, replica)

				expect(t, replica, ":1", "CLIENT", "KILL", "TYPE", "master")
				write(t, master, "missed", 100)
				awaitCopy(t, master, replica)
				expect(t, master, ":1", "CLIENT", "KILL", "TYPE", "replica")
				master.Must(t, "FLUSHALL")
				write(t, master, "last", 100)
				awaitCopy(t, master, replica)
				if full := info(t, master, "sync_full"); full != "1" {
					t.Errorf("%s full syncs, want 1", full)
				}
			})
		})
	}
}

func TestAChainSurvivesThePromotionOfItsMiddle(t *testing.T) {
	for _, ends := range []proc.Program{proc.Shoal, proc.Valkey} {
		t.Run(string(ends), func(t *testing.T) {
			t.Parallel()
			top, middle, bottom := start(t, ends), start(t, proc.Shoal), start(t, ends)
			write(t, top, "a", 500)
			follow(t, middle, top)
			stop := keepWriting(t, top, 10)
			follow(t, bottom, middle)
			stop()
			awaitCopy(t, top, bottom)

			middle.Must(t, "REPLICAOF", "NO", "ONE")
			write(t, middle, "b", 100)
			awaitCopy(t, middle, bottom)
			if full := info(t, middle, "sync_full"); full != "1" {
				t.Errorf("%s full syncs, want 1", full)
			}
			// Going back discards the middle's own writes, and so the bottom's.
			follow(t, middle, top)
			awaitCopy(t, top, bottom)
		})
	}
}

func TestAFullSyncUnderHeavyWritesEnds(t *testing.T) {
	master := start(t, proc.Shoal, "--repl-backlog-size", "1mb", "--client-output-buffer-limit", "replica 32mb 0 0")
	replica := start(t, proc.Shoal)
	write(t, master, "k", 30_000)
	stop := keepWriting(t, master, 2000)
	follow(t, replica, master)
	conn := master.Connect(t)
	if replies, err := conn.Pipeline([][]string{{"SET", "last", "1"}, {"WAIT", "1", "0"}}); err != nil || replies[1].String() != ":1" {
		t.Fatal(replies, err)
	}
	stop()
	awaitCopy(t, master, replica)
}

func TestARestartedReplicaResumes(t *testing.T) {
	for _, program := range []proc.Program{proc.Shoal, proc.Valkey} {
		t.Run(string(program), func(t *testing.T) {
			t.Parallel()
			master := start(t, program)
			write(t, master, "a", 500)
			replica := start(t, proc.Shoal, "--appendonly", "yes", "--replicaof", master.Host, strconv.Itoa(master.Port))
			awaitCopy(t, master, replica)
			replies, err := master.Connect(t).Pipeline([][]string{{"INCR", "counter"}, {"WAITAOF", "0", "1", "0"}})
			if err != nil || replies[1].String() != "*[:0 :1]" {
				t.Fatal(replies, err)
			}
			write(t, master, "b", 500)
			replica.Kill()
			write(t, master, "c", 500)
			if err := replica.Restart(); err != nil {
				t.Fatal(err)
			}
			awaitCopy(t, master, replica)
			if full := info(t, master, "sync_full"); full != "1" {
				t.Errorf("%s full syncs, want 1", full)
			}
		})
	}
}

func TestAFrozenReplicaHoldsUpNobody(t *testing.T) {
	master := start(t, proc.Shoal, "--repl-backlog-size", "1mb", "--client-output-buffer-limit", "replica 4mb 0 0")
	frozen, healthy := start(t, proc.Shoal), start(t, proc.Shoal)
	follow(t, frozen, master)
	follow(t, healthy, master)
	if err := frozen.Freeze(); err != nil {
		t.Fatal(err)
	}
	conn, value := master.Connect(t), strings.Repeat("x", 1<<20)
	proc.Eventually(t, "the frozen replica is dropped", func() error {
		if _, err := conn.Pipeline([][]string{{"SET", "big", value}, {"WAIT", "1", "0"}}); err != nil {
			t.Fatal(err)
		}
		if n := info(t, master, "connected_slaves"); n != "1" {
			return fmt.Errorf("%s replicas", n)
		}
		return nil
	})
	if err := frozen.Thaw(); err != nil {
		t.Fatal(err)
	}
	awaitCopy(t, master, healthy)
	awaitCopy(t, master, frozen)
}

func TestWhatShoalCannotHoldIsRefusedByName(t *testing.T) {
	master, replica := start(t, proc.Redis), start(t, proc.Shoal)
	follow(t, replica, master)
	master.Must(t, "ARSET", "array", "0", "a")
	proc.Eventually(t, "the replica says why it stopped", func() error {
		if log := replica.Log(); !strings.Contains(log, "cannot apply") || !strings.Contains(log, "ARSET") {
			return fmt.Errorf("its log is %q", log)
		}
		return nil
	})
	expect(t, replica, ":0", "DBSIZE")
}

func TestAReplicaWaitsEverLongerForDataThatItRefuses(t *testing.T) {
	t.Parallel()
	master := start(t, proc.Redis)
	master.Must(t, "ARSET", "array", "0", "a")
	began := time.Now()
	start(t, proc.Shoal, "--replicaof", master.Host, strconv.Itoa(master.Port))
	proc.Eventually(t, "it has tried three times", func() error {
		if tries, _ := strconv.Atoi(info(t, master, "sync_full")); tries < 3 {
			return fmt.Errorf("%d tries", tries)
		}
		return nil
	})
	if took := time.Since(began); took < 3*time.Second {
		t.Errorf("the pauses of 1 s and 2 s took %v", took)
	}
}

func TestTheStockCLIFetchesASnapshot(t *testing.T) {
	for _, cli := range []string{"redis-cli", "valkey-cli"} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			master, dir := start(t, proc.Shoal), t.TempDir()
			write(t, master, "k", 1000)
			fetch := exec.CommandContext(t.Context(), proc.Tool(t, cli), "-p", strconv.Itoa(master.Port), "--rdb", filepath.Join(dir, "dump.rdb"))
			if out, err := fetch.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			copied := proc.Run(t, proc.Options{Program: proc.Valkey, Dir: dir})
			if !maps.Equal(contents(t, copied), contents(t, master)) {
				t.Error("the snapshot differs from the data")
			}
			master.AwaitInfo(t, "connected_slaves", "0")
		})
	}
}
