package faults

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"shoal/e2e/internal/fault"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

type harm func(*proc.Server) (undo func() error, err error)

// trio forms one shard of three nodes, on small disks if small is set.
func trio(t *testing.T, small bool, args ...string) (c *rig.Cluster, master *rig.Node, replicas []*rig.Node) {
	t.Helper()
	options := rig.Options{Masters: 1, Replicas: 2, Brisk: true, Args: args}
	if proc.Tool(t, "strace"); small {
		options.Prepare = func(s *proc.Server) error {
			if err := fault.SmallDisk(s, 32); err != nil {
				proc.Missing(t, err.Error())
			}
			return nil
		}
	}
	c = start(t, options)
	master, replicas, err := c.Shard("a")
	rig.Check(t, err)
	return c, master, replicas
}

func strike(t *testing.T, n *rig.Node, harm harm) (undo func() error) {
	t.Helper()
	undo, err := harm(n.Server)
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, undo()) })
	return undo
}

// useUpReserve writes more than a file keeps reserved for a full disk.
func useUpReserve(master *rig.Node) {
	for i := range 7 {
		// The last may be refused, or redirected.
		_, _ = master.Do("SET", fmt.Sprint("ballast", i), strings.Repeat("x", 100_000))
	}
}

func awaitRedirect(t *testing.T, n *rig.Node) {
	t.Helper()
	proc.Eventually(t, n.String()+" answers MOVED", func() error {
		if reply, err := n.Do("SET", "probe", "1"); err != nil || !strings.HasPrefix(reply.Text, "MOVED") {
			return errors.Join(err, fmt.Errorf("it answers %v", reply))
		}
		return nil
	})
}

func TestMasterLeavesABadDisk(t *testing.T) {
	for name, c := range map[string]struct {
		harm  harm
		state string
		args  []string
	}{
		"hung write": {fault.HangWrites, "hung", nil},
		"hung fsync": {fault.HangSyncs, "hung", nil},
		"hung disk":  {fault.HangDisk, "hung", []string{"--logfile", "log"}},
		"slow":       {func(s *proc.Server) (func() error, error) { return fault.SlowWrites(s, 300*time.Millisecond) }, "slow", nil},
		"full":       {fault.FillDisk, "full", nil},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, master, replicas := trio(t, c.state == "full", c.args...)
			writers := traffic.RunWriters(t, cluster.Addrs(), "a")
			writers.MustProgress(t)
			before := len(master.Log())
			undo, struck := strike(t, master, c.harm), time.Now()
			if c.state == "full" {
				useUpReserve(master)
			}
			proc.Eventually(t, "a replica takes over", func() error {
				if replicas[0].Expect("role", "master", "INFO") == nil {
					return nil
				}
				return replicas[1].Expect("role", "master", "INFO")
			})
			t.Logf("a replica took over after %v", time.Since(struck))
			if awaitRedirect(t, master); strings.Contains(master.Log()[before:], "Replica left the in-sync set") {
				t.Error("the master dropped a replica")
			}
			awaitField(t, master, "disk_state", c.state, "INFO")
			writers.MustProgress(t)

			rig.Check(t, undo())
			cluster.MustSettle(t)
			writers.MustLoseNothing(t)
		})
	}
}

func TestReplicaWithAHungFileIsDropped(t *testing.T) {
	c, master, replicas := trio(t, false)
	writers := traffic.RunWriters(t, c.Addrs(), "a")
	writers.MustProgress(t)
	undo := strike(t, replicas[0], fault.HangWrites)
	awaitField(t, replicas[0], "disk_state", "hung", "INFO")
	awaitField(t, replicas[0], "master_link_status", "down", "INFO")
	writers.MustProgress(t)
	awaitRedirect(t, replicas[0])
	replicas[0].Must(t, "DBSIZE")
	rig.Check(t, errors.Join(master.Expect("role", "master", "INFO"), undo()))
	c.MustSettle(t)
	writers.MustLoseNothing(t)
}

func TestSoundReplicaWinsOverAFullOne(t *testing.T) {
	for full := range 2 {
		t.Run(fmt.Sprint(full), func(t *testing.T) {
			_, master, replicas := trio(t, true)
			strike(t, replicas[full], fault.FillDisk)
			useUpReserve(master)
			awaitField(t, replicas[full], "disk_state", "full", "INFO")
			before := len(replicas[full].Log())
			master.Kill()
			awaitMaster(t, replicas[1-full])
			if strings.Contains(replicas[full].Log()[before:], "Serving as master") {
				t.Error("the full replica took over first")
			}
			replicas[1-full].Insist(t, "SET", "a", "1")
		})
	}
}

// damage changes a byte of a value in a stopped node's file, and returns the file.
func damage(t *testing.T, n *rig.Node) (name string, content []byte) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(n.Dir, "appendonlydir", "*.incr.aof"))
	rig.Check(t, err)
	path := paths[len(paths)-1]
	sound, err := os.ReadFile(path)
	rig.Check(t, err)
	if content = bytes.Replace(sound, []byte("precious"), []byte("previous"), 1); bytes.Equal(content, sound) {
		t.Fatalf("%s lacks the value", path)
	}
	rig.Check(t, os.WriteFile(path, content, 0o600))
	return filepath.Base(path), content
}

func TestNodeWithDamagedFilesSyncsAgain(t *testing.T) {
	c, master, replicas := trio(t, false)
	master.Must(t, "SET", "a", "precious")
	for _, n := range []*rig.Node{replicas[0], master} {
		n.Kill()
		name, content := damage(t, n)
		rig.Check(t, n.Restart())
		c.MustSettle(t)
		kept, _ := filepath.Glob(filepath.Join(n.Dir, "appendonlydir.damaged-*", name))
		if len(kept) != 1 || !strings.Contains(n.Log(), name+": at offset") {
			t.Fatalf("%s kept %q, or did not name the damage", n, kept)
		}
		if after, err := os.ReadFile(kept[0]); err != nil || !bytes.Equal(after, content) {
			t.Errorf("the damaged file was changed: %v", err)
		}
		replies, err := n.Connect(t).Pipeline([][]string{{"READONLY"}, {"GET", "a"}})
		if rig.Check(t, err); replies[1].Text != "precious" {
			t.Errorf("%s has %v", n, replies[1])
		}
	}
}

func TestOnlyCopyIsNotGivenUpForDamage(t *testing.T) {
	only := start(t, rig.Options{Masters: 1}).Nodes[0]
	only.Must(t, "SET", "a", "precious")
	only.Kill()
	name, _ := damage(t, only)
	if only.Restart() == nil || !strings.Contains(only.Log(), "its shard has no other node") {
		t.Error("it started, or did not say why not")
	}
	_, err := os.Stat(filepath.Join(only.Dir, "appendonlydir", name))
	rig.Check(t, err)
}
