// Package scripting_test checks on real nodes that scripts and functions follow
// the data, and that an endless one harms only its own slot.
package scripting_test

import (
	"crypto/sha1"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func sha(source string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(source))) }

// kit is a script for each way to cache one, and a function. All return its name.
type kit string

func (k kit) source(way string) string { return fmt.Sprintf("return '%s' -- %s", k, way) }

func (k kit) library() string {
	return fmt.Sprintf("#!lua name=%[1]s\nredis.register_function{function_name='%[1]s', callback=function() return '%[1]s' end, flags={'no-writes'}}", k)
}

func (k kit) give(t *testing.T, s *proc.Server) kit {
	t.Helper()
	s.Must(t, "SCRIPT", "LOAD", k.source("load"))
	s.Must(t, "EVAL", k.source("eval"), "0")
	s.Must(t, "EVAL_RO", k.source("read"), "0")
	s.Must(t, "FUNCTION", "LOAD", k.library())
	return k
}

func (k kit) check(s *proc.Server) error {
	for _, call := range [][]string{
		{"EVALSHA", sha(k.source("load")), "0"}, {"EVALSHA", sha(k.source("eval")), "0"}, {"EVALSHA", sha(k.source("read")), "0"}, {"FCALL", string(k), "0"},
	} {
		if reply, err := s.Do(call...); err != nil || reply.Text != string(k) {
			return fmt.Errorf("%s of %s on %s gave %v, %w", call[0], k, s, reply, err)
		}
	}
	return nil
}

func has(t *testing.T, s *proc.Server, kits ...kit) {
	t.Helper()
	for _, k := range kits {
		rig.Check(t, k.check(s))
	}
}

func refuses(t *testing.T, s *proc.Server, want string, args ...string) {
	t.Helper()
	if reply, err := s.Do(args...); err != nil || reply.Err() == nil || !strings.Contains(reply.Text, want) {
		t.Fatalf("%.60q gave %v, %v; want the error %q", args, reply, err, want)
	}
}

func linked(s *proc.Server) error {
	return (&rig.Node{Server: s}).Expect("master_link_status", "up", "INFO")
}

func TestAPromotedReplicaHasTheScripts(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Replicas: 1})
	master, replica := c.MustShard(t, "k")
	refuses(t, replica.Server, "READONLY", "FUNCTION", "LOAD", kit("no").library())
	k := kit("logged").give(t, master.Server)
	replica.Must(t, "SCRIPT", "FLUSH")
	master.Kill()
	proc.Eventually(t, "the promotion", func() error { return replica.Expect("role", "master", "INFO") })
	has(t, replica.Server, k)
}

func TestScriptsOutlastSyncsAndRestarts(t *testing.T) {
	t.Parallel()
	master := proc.Run(t, proc.Options{})
	synced := kit("synced").give(t, master)
	replica := proc.Run(t, proc.Options{Args: []string{"--appendonly", "no"}})
	kit("stale").give(t, replica)
	replica.Must(t, "REPLICAOF", master.Host, strconv.Itoa(master.Port))
	proc.Eventually(t, "the full sync", func() error { return synced.check(replica) })
	refuses(t, replica, "not found", "FCALL", "stale", "0")
	replica.Must(t, "SAVE")
	replica.Kill()
	rig.Check(t, replica.Restart())
	has(t, replica, synced)

	master.Must(t, "BGREWRITEAOF")
	proc.Eventually(t, "the rewrite", func() error {
		if strings.Count(master.Log(), "rewrote the append-only file") < 2 {
			return fmt.Errorf("%s has not rewritten its file", master)
		}
		return nil
	})
	appended := kit("appended").give(t, master)
	master.Kill()
	rig.Check(t, master.Restart())
	has(t, master, synced, appended)
}

func TestPeersFollowOurLogAndWeTheirs(t *testing.T) {
	t.Parallel()
	for _, program := range []proc.Program{proc.Valkey, proc.Redis} {
		t.Run(string(program), func(t *testing.T) {
			t.Parallel()
			ours, peer := proc.Run(t, proc.Options{}), proc.Run(t, proc.Options{Program: program, Args: []string{"--repl-diskless-sync-delay", "0"}})
			kit("saved").give(t, ours)
			peer.Must(t, "REPLICAOF", ours.Host, strconv.Itoa(ours.Port))
			proc.Eventually(t, "the full sync", func() error { return linked(peer) })
			peer.Must(t, "FCALL", "saved", "0")
			logged := kit("logged").give(t, ours)
			proc.Eventually(t, "the log", func() error { return logged.check(peer) })

			peer.Must(t, "REPLICAOF", "NO", "ONE")
			peer.Must(t, "FUNCTION", "RESTORE", ours.Must(t, "FUNCTION", "DUMP").Text, "FLUSH")
			dump := peer.Must(t, "FUNCTION", "DUMP").Text
			refuses(t, ours, "already exists", "FUNCTION", "RESTORE", dump)
			ours.Must(t, "FUNCTION", "RESTORE", dump, "REPLACE")

			ours.Must(t, "REPLICAOF", peer.Host, strconv.Itoa(peer.Port))
			proc.Eventually(t, "the sync back", func() error { return linked(ours) })
			peer.Must(t, "FUNCTION", "DELETE", "logged")
			peer.Must(t, "FUNCTION", "LOAD", kit("theirs").library())
			proc.Eventually(t, "their log", func() error { _, err := ours.Call("FCALL", "theirs", "0"); return err })
			ours.Must(t, "FCALL", "saved", "0")
			refuses(t, ours, "not found", "FCALL", "logged", "0")
		})
	}
}

func TestScriptsGoWithWholeSlots(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Replicas: 1})
	source, _ := c.MustShard(t, "a")
	target, heir := c.MustShard(t, "b")
	k := kit("moved").give(t, source.Server)
	const clash = "#!lua name=clash\nredis.register_function('whose', function() return '%s' end)"
	source.Must(t, "FUNCTION", "LOAD", fmt.Sprintf(clash, "source"))
	target.Must(t, "FUNCTION", "LOAD", fmt.Sprintf(clash, "target"))
	rig.Check(t, move.Move{Spelling: move.Valkey, Source: source, Target: target, First: rig.Slot("a"), Last: rig.Slot("a")}.Run())
	has(t, target.Server, k)
	rig.Check(t, c.Promote(heir))
	has(t, heir.Server, k)
	if got := heir.Must(t, "FCALL", "whose", "0").Text; got != "target" {
		t.Errorf("the target's library was replaced by the %s's", got)
	}
}

func TestScriptsGoWithASlotThatMovesKeyByKey(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{})
	source, _ := c.MustShard(t, "a")
	target, _ := c.MustShard(t, "b")
	slot := strconv.Itoa(rig.Slot("a"))
	migrate := func(key string) { source.Must(t, "MIGRATE", target.Host, strconv.Itoa(target.Port), key, "0", "5000") }
	source.Must(t, "MSET", "{a}1", "1", "{a}2", "2")
	before := kit("before").give(t, source.Server)
	target.Must(t, "CLUSTER", "SETSLOT", slot, "IMPORTING", source.ID)
	source.Must(t, "CLUSTER", "SETSLOT", slot, "MIGRATING", target.ID)
	proc.Eventually(t, "the scripts that ASK may need", func() error { return before.check(target.Server) })

	during := kit("during").give(t, source.Server)
	migrate("{a}1")
	has(t, target.Server, during)
	refuses(t, source.Server, "TRYAGAIN", "EVAL", "redis.call('incr', KEYS[1]) redis.call('incr', KEYS[2])", "2", "{a}2", "{a}1")
	if got := source.Must(t, "EVAL", "local v = redis.call('getdel', KEYS[1]) redis.call('set', KEYS[1], v) return v", "1", "{a}2").Text; got != "2" {
		t.Fatalf("the refused script left %q", got)
	}
	migrate("{a}2")

	after := kit("after").give(t, source.Server)
	target.Must(t, "CLUSTER", "SETSLOT", slot, "NODE", target.ID)
	has(t, target.Server, after)
}

func TestTheToolsCarryScripts(t *testing.T) {
	t.Parallel()
	old, fresh, dir := rig.Run(t, rig.Options{}), rig.Run(t, rig.Options{}), t.TempDir()
	k := kit("kept").give(t, old.Nodes[1].Server)
	proc.Operate(t, true, "", "backup", old.Nodes[0].Addr(), dir)
	proc.Operate(t, true, "", "restore", dir, fresh.Nodes[0].Addr())
	added := fresh.MustAdd(t, 2)
	proc.Operate(t, true, "", "add-node", added[0].Addr(), fresh.Nodes[0].Addr())
	for _, n := range fresh.Without(added[1]) {
		has(t, n.Server, k)
	}
	if out, err := exec.CommandContext(t.Context(), proc.Tool(t, "redis-cli"), "--cluster", "add-node", added[1].Addr(), fresh.Nodes[0].Addr()).CombinedOutput(); err != nil {
		t.Fatalf("redis-cli: %v\n%s", err, out)
	}
	added[1].Must(t, "FCALL", "kept", "0")
}
