package spanning

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/slots"
)

func TestAWatchIsNotOutlivedByItsMasterOrItsSlot(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Replicas: 1})
	home, _ := c.MustShard(t, "a")
	_, heir := c.MustShard(t, "c")
	conn := connect(t, home, "SPAN")

	// The second WATCH begins a watch on the new master, which knows nothing of the first.
	play(t, conn, "WATCH c -> +OK")
	rig.Check(t, c.Promote(heir))
	c.MustSettle(t)
	heir.Must(t, "SET", "c", "changed")
	play(t, conn, "WATCH {c}2 -> +OK", "MULTI", "INCR a", "EXEC -> *nil")

	play(t, conn, "WATCH c -> +OK")
	rig.Check(t, move.Move{Spelling: move.Valkey, Source: heir, Target: home, First: rig.Slot("c"), Last: rig.Slot("c")}.Run())
	play(t, conn, "MULTI", "INCR a", "EXEC -> *nil", "GET a -> $nil")
}

// The master of b prepares while that of c is frozen, and misses the commit.
func TestFilesCarryAPreparedAttempt(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Args: []string{"--cluster-node-timeout", "60000", "--appendonly", "yes", "--save", ""}})
	master := func(key string) *rig.Node {
		n, _, err := c.Shard(key)
		rig.Check(t, err)
		return n
	}
	home, prepared, slow := master("a"), master("b"), master("c")
	conn := connect(t, home, "SPAN")
	play(t, conn, "MSET a old b old c old -> +OK")
	prepared.Must(t, "GET", "b") // These wait until the commit has been applied.
	slow.Must(t, "GET", "c")
	rig.Check(t, slow.Freeze())
	rig.Check(t, conn.Send("MSET", "a", "new", "b", "in doubt", "c", "new"))
	proc.Eventually(t, "it has prepared", func() error {
		if !holds(t, prepared, "appendonlydir/*.incr.aof", "in doubt") {
			return errors.New("not yet")
		}
		return nil
	})
	prepared.Must(t, "BGSAVE")
	prepared.AwaitInfo(t, "rdb_bgsave_in_progress", "0")
	if !holds(t, prepared, "dump.rdb", "shoal-attempt-1 ") {
		t.Fatal("the snapshot lacks the attempt")
	}
	files := t.TempDir()
	rig.Check(t, os.CopyFS(files, os.DirFS(prepared.Dir)))

	prepared.Must(t, "BGREWRITEAOF")
	prepared.AwaitInfo(t, "aof_rewrite_scheduled", "0")
	prepared.AwaitInfo(t, "aof_rewrite_in_progress", "0")
	rig.Check(t, errors.Join(prepared.Freeze(), slow.Thaw()))
	if reply, err := conn.Receive(); err != nil || reply.Text != "OK" {
		t.Fatal(reply, err)
	}
	prepared.Kill()
	rig.Check(t, prepared.Restart())
	proc.Eventually(t, "the commit reaches the restarted master", func() error {
		reply, err := prepared.Call("GET", "b")
		if err == nil && reply.Text != "in doubt" {
			t.Fatal("it answers", reply)
		}
		return err
	})

	for _, program := range []proc.Program{proc.Redis, proc.Valkey, proc.Shoal} {
		for _, appendOnly := range []string{"yes", "no"} {
			t.Run(string(program)+" with appendonly "+appendOnly, func(t *testing.T) {
				lone := proc.Prepare(t, proc.Options{Program: program, Args: []string{"--appendonly", appendOnly}})
				rig.Check(t, os.CopyFS(lone.Dir, os.DirFS(files)))
				rig.Check(t, lone.Restart())
				play(t, lone.Connect(t), `GET b -> "old"`, "DBSIZE -> :1")
			})
		}
	}
}

func TestAnAttemptEndsThoughItsHomeHasBeenRemoved(t *testing.T) {
	t.Parallel()
	outliveTheHome(t, func(home, other *rig.Node) error {
		if _, err := home.Call("CLUSTER", "DECLARE-EMPTY"); err != nil {
			return err
		}
		_, err := other.Call("CLUSTER", "REMOVE-NODE", home.ID)
		return err
	})
}

func TestAnAttemptEndsThoughItsHomeHasBecomeAReplica(t *testing.T) {
	t.Parallel()
	outliveTheHome(t, func(home, other *rig.Node) error {
		_, err := home.Call("CLUSTER", "REPLICATE", other.ID)
		return err
	})
}

// outliveTheHome has the master of b prepare and die, so it misses the abort. By its return the home has left.
func outliveTheHome(t *testing.T, leave func(home, other *rig.Node) error) {
	t.Helper()
	c := rig.Run(t, rig.Options{Masters: 5, Args: []string{"--cluster-node-timeout", "60000", "--appendonly", "yes"}})
	home, prepared, slow := c.Nodes[4], c.Nodes[1], c.Nodes[2]
	rig.Check(t, move.Move{Spelling: move.Valkey, Source: home, Target: c.Nodes[3], First: slots.Count * 4 / 5, Last: slots.Count - 2}.Run())
	keys := []string{move.Move{First: 4000, Last: 5000}.Keys("b", 1)[0], move.Move{First: 7000, Last: 8000}.Keys("c", 1)[0]}
	conn := connect(t, home, "SPAN")
	play(t, conn, "MSET "+keys[0]+" old "+keys[1]+" old -> +OK")
	prepared.Must(t, "GET", keys[0]) // These wait until the commit has been applied.
	slow.Must(t, "GET", keys[1])
	rig.Check(t, slow.Freeze())
	rig.Check(t, conn.Send("MSET", keys[0], "in doubt", keys[1], "new"))
	proc.Eventually(t, "it has prepared", func() error {
		if !holds(t, prepared, "appendonlydir/*.incr.aof", "in doubt") {
			return errors.New("not yet")
		}
		return nil
	})
	prepared.Kill()
	if reply, err := conn.Receive(); err != nil || reply.Err() == nil {
		t.Fatal(reply, err)
	}
	rig.Check(t, slow.Thaw())

	rig.Check(t, move.Move{Spelling: move.Valkey, Source: home, Target: c.Nodes[3], First: slots.Count - 1, Last: slots.Count - 1}.Run())
	proc.Eventually(t, "the home has left", func() error { return leave(home, c.Nodes[0]) })
	rig.Check(t, prepared.Restart())
	proc.Eventually(t, "the key is free", func() error {
		reply, err := prepared.Call("GET", keys[0])
		if err == nil && reply.Text != "old" {
			t.Fatal("it answers", reply)
		}
		return err
	})
}

// holds reports whether one of a node's files has a text.
func holds(t *testing.T, n *rig.Node, pattern, text string) bool {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(n.Dir, pattern))
	rig.Check(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if rig.Check(t, err); bytes.Contains(content, []byte(text)) {
			return true
		}
	}
	return false
}
