package tier

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"shoal/e2e/internal/fault"
	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// damage changes a byte of a value that nobody has read from disk yet.
func damage(t *testing.T, s *proc.Server, value string) {
	t.Helper()
	awaitCold(t, s)
	for _, path := range segments(t, s) {
		content, err := os.ReadFile(path)
		rig.Check(t, err)
		if at := bytes.Index(content, []byte(value)); at >= 0 {
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			rig.Check(t, err)
			defer file.Close()
			_, err = file.WriteAt([]byte{^value[0]}, int64(at))
			rig.Check(t, err)
			return
		}
	}
	t.Fatal("no segment has the value")
}

func TestADamagedValueIsAnErrorAndIsLoadedAgain(t *testing.T) {
	t.Parallel()
	const keys = 20
	s, replica := proc.Run(t, proc.Options{Args: cold}), proc.Run(t, proc.Options{Args: cold})
	follow(t, replica, s)
	fill(t, s, keys)
	s.Must(t, "RPUSH", "numbers", "0", "1")
	replica.AwaitInfo(t, "tier_keys", strconv.Itoa(keys+1))

	// A replica syncs again, whether a write or a reader meets the damage.
	damage(t, replica, valueOf(2))
	s.Must(t, "SETRANGE", keyOf(2), "0", valueOf(2)[:1])
	s.AwaitInfo(t, "sync_full", "2")
	replica.AwaitInfo(t, "master_link_status", "up")
	replica.AwaitInfo(t, "tier_state", "ok")
	damage(t, replica, valueOf(3))
	refused(t, replica, "IOERR", get(3)...)
	s.Must(t, "SWAPDB", "1", "2") // which leaves the damaged value where it is
	s.AwaitInfo(t, "sync_full", "3")
	replica.AwaitInfo(t, "master_link_status", "up")
	verify(t, replica, 0, keys)
	replica.Close()

	s.Must(t, "SET", keyOf(0), valueOf(keys))
	damage(t, s, valueOf(keys))
	for _, line := range []string{
		"GET key:0", "APPEND key:0 x", "MGET key:1 key:0", "RENAME key:0 other", "SORT numbers GET key:* STORE sorted", "DEBUG DIGEST",
		`EVAL "return redis.call('INCR', 'key:0')" 0`,
	} {
		command, err := wire.Split(line)
		rig.Check(t, err)
		refused(t, s, "IOERR cannot read a value from disk", command...)
	}
	replies, err := s.Connect(t).Pipeline([][]string{{"MULTI"}, {"DEL", keyOf(1)}, get(0), {"EXEC"}, {"EXISTS", keyOf(0), keyOf(1), "sorted"}})
	if rig.Check(t, err); !strings.HasPrefix(replies[3].Text, "EXECABORT") || replies[4].Text != "2" {
		t.Errorf("got %s", replies)
	}
	s.AwaitInfo(t, "disk_state", "failing")
	s.AwaitInfo(t, "tier_state", "damaged")
	refused(t, s, "ERR", "SAVE")
	s.Must(t, "BGREWRITEAOF")
	s.AwaitInfo(t, "aof_last_bgrewrite_status", "err")
	verify(t, s, 1, keys)

	rig.Check(t, s.Restart())
	if s.Must(t, get(0)...).Text != valueOf(keys) {
		t.Error("a restart did not bring the value back")
	}
	damage(t, s, valueOf(5))
	refused(t, s, "IOERR", get(5)...)
	s.Must(t, set(5)...)
	s.AwaitInfo(t, "disk_state", "sound")
	verify(t, s, 1, keys)
}

func TestAFullDiskRefusesWritesAndEvictsNothing(t *testing.T) {
	t.Parallel()
	s := proc.Prepare(t, proc.Options{Args: slices.Concat(small, []string{"--appendonly", "no", "--maxmemory-policy", "allkeys-lru"})})
	if err := fault.SmallDisk(s, 16); err != nil {
		proc.Missing(t, err.Error())
	}
	rig.Check(t, s.Restart())
	undo, err := fault.FillDisk(s)
	rig.Check(t, err)
	defer func() { _ = undo() }() // the server may be gone
	const keys = 2 * maxMemory / valueSize
	replies := each(t, s, 0, keys, set)
	stored := slices.IndexFunc(replies, func(r wire.Reply) bool { return r.Err() != nil })
	if stored < 0 || !strings.Contains(replies[stored].Text, "values cannot go to disk") || !strings.Contains(replies[stored].Text, "no space left") {
		t.Fatalf("after %d values it said %s", stored, replies[max(0, stored)])
	}
	s.AwaitInfo(t, "disk_state", "full")
	verify(t, s, 0, stored)
	rig.Check(t, undo())
	s.AwaitInfo(t, "tier_state", "ok")
	for _, reply := range each(t, s, stored, keys, set) {
		rig.Check(t, reply.Err())
	}
	verify(t, s, 0, keys)
}

func TestAHungDiskHoldsUpOnlyThoseWhoNeedIt(t *testing.T) {
	t.Parallel()
	proc.Tool(t, "strace")
	s := proc.Run(t, proc.Options{Args: slices.Concat(cold, []string{"--io-threads", "1"})})
	s.Must(t, "MSET", "{a}cold", "value", "{a}other", "value")
	awaitCold(t, s)
	undo, err := fault.HangTier(s)
	rig.Check(t, err)
	defer func() { _ = undo() }() // the server may be gone
	waiting := s.Connect(t)
	awaitRead(t, s, func() { rig.Check(t, waiting.Send("GET", "{a}cold")) })
	s.Must(t, "SET", "{a}other", "in the same slot")
	if reply, err := waiting.Receive(); err != nil || !strings.HasPrefix(reply.Text, "IOERR") || !strings.HasSuffix(reply.Text, "Try again") {
		t.Errorf("got %s, %v", reply, err)
	}
	s.AwaitInfo(t, "disk_state", "hung")
	if rig.Check(t, undo()); s.Insist(t, "GET", "{a}cold").Text != "value" {
		t.Error("the value has gone")
	}
}

func TestAReplicaStopsWhileItsLogWaitsForAHungDisk(t *testing.T) {
	t.Parallel()
	proc.Tool(t, "strace")
	s := proc.Run(t, proc.Options{Args: debug})
	replica := proc.Run(t, proc.Options{Args: slices.Concat(cold, []string{"--shutdown-timeout", "1", "--cluster-node-timeout", "500"})})
	follow(t, replica, s)
	s.Must(t, "SET", "cold", "value")
	replica.AwaitInfo(t, "tier_keys", "1")
	awaitCold(t, replica)
	undo, err := fault.HangTier(replica)
	rig.Check(t, err)
	defer func() { _ = undo() }() // the server may be gone
	awaitRead(t, replica, func() { s.Must(t, "APPEND", "cold", "more") })
	rig.Check(t, replica.Signal(syscall.SIGTERM))
	// That is the last word of the process, which its tracer may keep from being reaped.
	proc.Eventually(t, "it gives the disk up", func() error {
		if log := replica.Log(); !strings.Contains(log, "stopping: the disk hangs") {
			return errors.New(log)
		}
		return nil
	})
}

func TestAClusterMovesColdValuesAndOutlastsADamagedMaster(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 2, Replicas: 1, Args: small})
	source, _ := c.MustShard(t, "{b}")
	target, replica := c.MustShard(t, "{a}")
	const keys = 2 * maxMemory / valueSize
	name := func(i int) string { return fmt.Sprint("{b}", i) }
	for _, reply := range each(t, source.Server, 0, keys, func(i int) []string { return []string{"SET", name(i), valueOf(i)} }) {
		rig.Check(t, reply.Err())
	}
	holds := func(n *rig.Node) {
		t.Helper()
		if peak, evicted := info(t, n.Server, "used_memory_peak"), info(t, n.Server, "evicted_keys"); peak > maxMemory+maxMemory/8 || evicted > 0 {
			t.Errorf("%s used %d bytes, and evicted %d keys", n, peak, evicted)
		}
		for i, reply := range each(t, n.Server, 0, keys, func(i int) []string { return []string{"GET", name(i)} }) {
			if reply.Text != valueOf(i) {
				t.Fatalf("%s is %.200s", name(i), reply)
			}
		}
	}
	slot := rig.Slot("{b}")
	rig.Check(t, move.Move{Spelling: move.Valkey, Source: source, Target: target, First: slot, Last: slot}.Run())
	if n := info(t, source.Server, "tier_warmed_values"); n != 0 {
		t.Errorf("the move warmed %d values", n)
	}
	holds(target)

	target.Must(t, "CONFIG", "SET", "tier-spill-percent", "0")
	target.Must(t, "SET", "{a}", valueOf(keys))
	damage(t, target.Server, valueOf(keys))
	refused(t, target.Server, "IOERR", "GET", "{a}")
	proc.Eventually(t, "the replica serves the value", func() error {
		reply, err := replica.Call("GET", "{a}")
		if err == nil && reply.Text != valueOf(keys) {
			t.Fatalf("got %.40s", reply)
		}
		return err
	})
	proc.Eventually(t, "the old master has synced again", func() error {
		_, _ = replica.Do("SET", "{a}any", "write")
		return target.Expect("disk_state", "sound", "INFO")
	})
	c.MustSettle(t)

	// The slot goes back key by key.
	source.Must(t, "CLUSTER", "SETSLOT", strconv.Itoa(slot), "IMPORTING", replica.ID)
	replica.Must(t, "CLUSTER", "SETSLOT", strconv.Itoa(slot), "MIGRATING", source.ID)
	for {
		batch := replica.Must(t, "CLUSTER", "GETKEYSINSLOT", strconv.Itoa(slot), "500").Strings()
		if len(batch) == 0 {
			break
		}
		replica.Must(t, append([]string{"MIGRATE", source.Host, strconv.Itoa(source.Port), "", "0", "60000", "KEYS"}, batch...)...)
	}
	source.Must(t, "CLUSTER", "SETSLOT", strconv.Itoa(slot), "NODE", source.ID)
	holds(source)
}

// awaitRead runs cause, and waits until s has begun another read of its tier.
func awaitRead(t *testing.T, s *proc.Server, cause func()) {
	t.Helper()
	before := info(t, s, "tier_reads")
	cause()
	proc.Eventually(t, "the tier is read", func() error {
		if info(t, s, "tier_reads") == before {
			return errors.New("not yet")
		}
		return nil
	})
}
