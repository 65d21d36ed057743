package sharing_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

func TestAChangeToUsersHoldsOnEveryNode(t *testing.T) {
	t.Parallel()
	c := guarded(t, rig.Options{Masters: 2, Replicas: 1}, "requirepass old")
	master, replica := c.MustShard(t, "k")
	step, app := steps(t), login{"app", "one"}
	newcomer := c.MustAdd(t, 1)[0]
	c.Remove(newcomer)

	step("the first change reaches a node that was down", func(t *testing.T) {
		rig.Check(t, replica.Terminate())
		expect(t, master.Server, `ACL SETUSER app on >one ~k "~\xff" &news +get +subscribe`, "+OK")
		app.works(t, c.Without(replica)...)
		if lag := awaitDrift(t, master, "warning shared-lag")[0]; !slices.Equal(lag.Nodes, []string{replica.ID}) {
			t.Fatalf("got %+v", lag)
		}
		rig.Check(t, replica.Restart())
		app.await(t, replica)
		awaitDrift(t, master)
		expect(t, replica.Server, `ACL DRYRUN app GET "\xff"`, "+OK")
		c.MustSettle(t)
	})
	step("a password is rotated on a replica, and replication goes on", func(t *testing.T) {
		expect(t, replica.Server, "CONFIG SET requirepass new", "+OK")
		login{"default", "new"}.works(t, c.Nodes...)
		login{"default", "old"}.fails(t, c.Nodes...)
		wantSetting(t, "requirepass", "", master)
		restart(t, c, replica)
		login{"default", "old"}.fails(t, replica)
		master, replica = c.MustShard(t, "k")
		replies, err := master.Connect(t).Pipeline([][]string{{"SET", "k", "v"}, {"WAIT", "1", "0"}})
		if err != nil || replies[1].String() != ":1" {
			t.Fatalf("got %v and %v", replies, err)
		}
	})
	step("a script may still visit each node", func(t *testing.T) {
		for _, n := range c.Nodes {
			expect(t, n.Server, "ACL SETUSER app >two <one", "+OK")
		}
		expect(t, master.Server, "ACL SETUSER app <never", "-ERR")
		app.fails(t, c.Nodes...)
		app.password = "two"
	})
	step("a node that is silent holds up no change, and adopts it later", func(t *testing.T) {
		rig.Check(t, replica.Freeze())
		expect(t, master.Server, "ACL SETUSER app >three", "+OK")
		login{"app", "three"}.works(t, c.Without(replica)...)
		rig.Check(t, replica.Thaw())
		login{"app", "three"}.await(t, replica)
		c.MustSettle(t)
	})
	step("changes on all nodes at once all count", func(t *testing.T) {
		var changing errgroup.Group
		for i, n := range c.Nodes {
			changing.Go(func() error { _, err := n.Call("ACL", "SETUSER", "app", fmt.Sprint(">", i)); return err })
		}
		rig.Check(t, changing.Wait())
		for i := range c.Nodes {
			login{"app", fmt.Sprint(i)}.works(t, c.Nodes...)
		}
	})
	step("the proxy changes them too, and its client outlasts its own password", func(t *testing.T) {
		proxy := proc.Run(t, proc.Options{Seeds: c.Addrs(), Args: []string{"--user", admin.user}, Env: []string{"SHOALCLI_AUTH=" + admin.password}})
		replies, err := proxy.Connect(t).Pipeline([][]string{
			{"AUTH", "new"}, {"CONFIG", "SET", "requirepass", "brief", "timeout", "77"}, {"CONFIG", "RESETSTAT"}, {"MSET", "a", "1", "b", "2"}, {"CONFIG", "SET", "requirepass", "new"},
		})
		if err != nil || slices.ContainsFunc(replies, func(r wire.Reply) bool { return r.Text != "OK" }) {
			t.Fatalf("got %v and %v", replies, err)
		}
		login{"default", "brief"}.fails(t, c.Nodes...)
		mustTool(t, "timeout 77", "config", "get", replica.Addr())
	})
	step("a new node adopts them, and keeps them when it leaves", func(t *testing.T) {
		mustTool(t, "", "add-node", newcomer.Addr(), master.Addr(), "--empty")
		app.await(t, newcomer)
		mustTool(t, "", "remove-node", newcomer.Addr())
		rig.Check(t, newcomer.Restart())
		login{"default", "old"}.fails(t, newcomer)
		login{"default", "new"}.works(t, newcomer)
	})
	step("no command shows hashes to one who could not see them", func(t *testing.T) {
		expect(t, master.Server, "ACL SETUSER viewer on >look +@all -acl -config", "+OK")
		conn := replica.Connect(t)
		replies, err := conn.Pipeline([][]string{
			{"AUTH", "viewer", "look"}, {"CLUSTER", "TOPOLOGY"}, {"CLUSTER", "SHARE-USERS"}, {"CLUSTER", "SET-CONFIG", "requirepass", "x"}, {"CLUSTER", "UNSET-CONFIG", "timeout"},
		})
		rig.Check(t, err)
		if topology := replies[1].Text; !strings.Contains(topology, `"nodes"`) || strings.Contains(topology, `"shared"`) {
			t.Errorf("got %s", topology)
		}
		for _, reply := range replies[2:] {
			if !strings.HasPrefix(reply.String(), "-NOPERM") {
				t.Errorf("got %s", reply)
			}
		}
	})
	step("a deleted user's connections close everywhere, and its own gets the reply", func(t *testing.T) {
		expect(t, master.Server, "ACL SETUSER app +acl", "+OK")
		near, far := master.Connect(t), replica.Connect(t)
		for _, conn := range []*wire.Conn{near, far} {
			_, err := conn.Call("AUTH", app.user, app.password)
			rig.Check(t, err)
		}
		if reply, err := near.Do("ACL", "DELUSER", "app"); reply.String() != ":1" {
			t.Fatalf("got %s and %v", reply, err)
		}
		app.fails(t, c.Nodes...)
		for _, conn := range []*wire.Conn{near, far} {
			if reply, err := conn.Receive(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("got %s and %v", reply, err)
			}
		}
	})
}

func TestFilesChangeUsersOnlyWhenAnOperatorHasChangedThem(t *testing.T) {
	t.Parallel()
	c := guarded(t, rig.Options{Brisk: true}, "requirepass one\nuser app on >old ~* +get")
	a, b, last := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	step := steps(t)
	edit := func(t *testing.T, n *rig.Node, file string) {
		t.Helper()
		configure(t, n.Server, file)
		restart(t, c, n)
	}

	step("a new password in one file is the cluster's", func(t *testing.T) {
		edit(t, a, "requirepass two\nuser app on >old ~* +get")
		login{"default", "two"}.works(t, a)
		login{"default", "two"}.await(t, b, last)
		login{"default", "one"}.fails(t, c.Nodes...)
	})
	step("the same edit, late on another node, does not undo a rotation", func(t *testing.T) {
		expect(t, last.Server, "CONFIG SET requirepass three", "+OK")
		expect(t, last.Server, "ACL SETUSER app resetpass >new", "+OK")
		edit(t, b, "requirepass two\nuser app on >old ~* +get +set")
		proc.Eventually(t, "the new command is taken", func() error {
			if reply := a.Must(t, "ACL", "DRYRUN", "app", "SET", "k", "v"); reply.Text != "OK" {
				return errors.New(reply.Text)
			}
			return nil
		})
		for _, stale := range []login{{"default", "two"}, {"app", "old"}} {
			stale.fails(t, c.Nodes...)
		}
		login{"app", "new"}.works(t, c.Nodes...)
		awaitDrift(t, a, "notice users-not-taken")
	})
	step("nor does the loss of a node's record", func(t *testing.T) {
		rig.Check(t, errors.Join(a.Terminate(), os.Remove(filepath.Join(a.Dir, "nodes.conf.shared")), a.Restart()))
		login{"default", "two"}.fails(t, a)
		login{"default", "three"}.works(t, a)
		c.MustSettle(t)
	})
	step("a node that has lost its password opens nothing", func(t *testing.T) {
		edit(t, b, "user app on >old ~* +get +set")
		login{"default", "anything"}.fails(t, c.Nodes...)
		awaitDrift(t, a)
	})
	step("a rewritten file does not undo what came after it", func(t *testing.T) {
		expect(t, a.Server, "ACL SETUSER temporary on nopass +ping", "+OK")
		expect(t, a.Server, "CONFIG REWRITE", "+OK")
		expect(t, b.Server, "ACL DELUSER temporary", ":1")
		restart(t, c, a)
		login{"temporary", "x"}.fails(t, c.Nodes...)
	})
	step("without a majority, only the flag brings a password back", func(t *testing.T) {
		a.Kill()
		b.Kill()
		last.Args = append(slices.Clone(last.Args), "--force-users")
		rig.Check(t, last.Restart())
		login{"default", "one"}.works(t, last)
		login{"default", "three"}.fails(t, last)
		expect(t, last.Server, "ACL SETUSER other on", "-CLUSTERDOWN")
		rig.Check(t, errors.Join(a.Restart(), b.Restart()))
		login{"default", "one"}.await(t, a, b)
		awaitDrift(t, a, "notice users-forced")
	})
}

func TestACLFilesOfACluster(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "users.acl")
	write := func(lines string) {
		rig.Check(t, os.WriteFile(path, []byte("user admin on >root ~* &* +@all\n"+lines), 0o600))
	}
	write("user app on >old +get\nuser gone on >x")
	c := rig.Run(t, rig.Options{Masters: 2, Args: []string{"--aclfile", path}, Prepare: func(s *proc.Server) error {
		t.Cleanup(wire.Guard(s.Addr(), wire.Access{User: admin.user, Password: admin.password}))
		s.ConfigFile = filepath.Join(s.Dir, "shoal.conf")
		return os.WriteFile(s.ConfigFile, []byte("requirepass one"), 0o600)
	}})
	a, b := c.Nodes[0], c.Nodes[1]

	// The cluster keeps no users yet, and a newcomer gets them all the same.
	write("")
	newcomer := join(t, c)
	login{"app", "old"}.await(t, newcomer)

	expect(t, b.Server, "CONFIG SET requirepass two", "+OK")
	write("user app on >new +get")
	expect(t, a.Server, "ACL LOAD", "+OK")
	for _, valid := range []login{{"app", "new"}, {"default", "two"}} {
		valid.works(t, c.Nodes...)
	}
	login{"gone", "x"}.fails(t, c.Nodes...)
	write("user app on >old +get")
	expect(t, b.Server, "ACL LOAD", "-ERR the file would give user 'app' back a password that was withdrawn")
	login{"app", "old"}.fails(t, c.Nodes...)
	write("user app on >new +get\nuser gone on >x")
	expect(t, b.Server, "ACL LOAD", "-ERR the file would give user 'gone' back")

	write("user app on >new +get\nuser guest on nopass")
	expect(t, a.Server, "ACL LOAD", "+OK")
	expect(t, b.Server, "ACL SETUSER guest >pw", "+OK")
	expect(t, a.Server, "ACL LOAD", "-ERR the file would take away the password that user 'guest'")
	write("user app on >new +get")

	// Whether a node rewrites its file while the cluster is open, or while it does not know the password, that opens nothing later.
	for _, meanwhile := range []string{"three", `""`} {
		expect(t, b.Server, "CONFIG SET requirepass "+meanwhile, "+OK")
		expect(t, a.Server, "CONFIG REWRITE", "+OK")
		expect(t, b.Server, "CONFIG SET requirepass four", "+OK")
		restart(t, c, a)
		login{"default", "anything"}.fails(t, c.Nodes...)
	}
}

func TestANodeThatMissedAPasswordClosesWhoeverCameWithoutIt(t *testing.T) {
	t.Parallel()
	c := guarded(t, rig.Options{Brisk: true}, "")
	a, b, late := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	rig.Check(t, late.Terminate())
	expect(t, a.Server, "CONFIG SET requirepass first", "+OK")
	rig.Check(t, errors.Join(a.Terminate(), b.Terminate(), late.Restart()))
	stranger := late.Connect(t)
	_, err := stranger.Call("AUTH", "default", "anything")
	rig.Check(t, errors.Join(err, a.Restart(), b.Restart()))
	stranger.Timeout = proc.Patience
	if reply, err := stranger.Receive(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %s and %v", reply, err)
	}
	login{"default", "anything"}.fails(t, late)
}

func TestARewrittenPasswordOutlastsTheVariableThatGaveTheOldOne(t *testing.T) {
	t.Parallel()
	for _, clustered := range []string{"no", "yes"} {
		file := filepath.Join(t.TempDir(), "shoal.conf")
		rig.Check(t, os.WriteFile(file, nil, 0o600))
		n := &rig.Node{Server: proc.Run(t, proc.Options{ConfigFile: file, Args: []string{"--cluster-enabled", clustered}, Env: []string{"SHOAL_REQUIREPASS=old"}})}
		_, err := n.Connect(t).Pipeline([][]string{{"AUTH", "old"}, {"CONFIG", "SET", "requirepass", "new"}, {"CONFIG", "REWRITE"}})
		rig.Check(t, errors.Join(err, n.Restart()))
		login{"default", "new"}.works(t, n)
		login{"default", "old"}.fails(t, n)

		n.Env = []string{"SHOAL_REQUIREPASS=newer"}
		rig.Check(t, n.Restart())
		login{"default", "newer"}.works(t, n)
		login{"default", "new"}.fails(t, n)
	}
}

func TestASentinelGroupSharesUsersAndSettings(t *testing.T) {
	t.Parallel()
	ports, err := proc.ReservePorts(1)
	rig.Check(t, err)
	t.Cleanup(ports.Release)
	sentinel := &rig.Node{Server: &proc.Server{Options: proc.Options{Host: "127.0.0.1", Port: ports.First}}}
	var c *rig.Cluster
	c = rig.Empty(t, rig.Options{Args: []string{"--user", "admin on >root ~* &* +@all"}, Prepare: func(s *proc.Server) error {
		if len(c.Nodes) == 1 { // The others must take rules about a port that they lack.
			s.Args = append(s.Args, "--sentinel-port", fmt.Sprint(ports.First))
		}
		return nil
	}})
	c.MustAdd(t, 3)
	first := c.Nodes[0]
	first.Must(t, "CLUSTER", "SET-SENTINEL-NAME", "mymaster")
	first.Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	for _, n := range c.Nodes[1:] {
		mustTool(t, "", "add-node", n.Addr(), first.Addr(), "--replica")
	}
	expect(t, first.Server, "ACL SETUSER app on >pw +sentinel -sentinel|failover", "+OK")
	login{"app", "pw"}.works(t, append(c.Without(), sentinel)...)
	mustTool(t, "whole cluster", "config", "set", c.Nodes[2].Addr(), "maxmemory", "50mb")
	wantSetting(t, "maxmemory", "52428800", c.Nodes...)
	awaitDrift(t, first)
}
