package backup_test

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"shoal/e2e/internal/contents"
	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
	"shoal/internal/operator/backup/history"
	"shoal/internal/wire/certs/certstest"
)

const (
	// precision is how long after a moment a write may be sent and yet belong to it.
	precision = 10 * time.Millisecond
	year3000  = "32503680000000"
)

// reach waits until a following backup has the present, and returns that as a moment which no later write belongs to.
func (r *run) reach(t *testing.T, dir string) string {
	t.Helper()
	var now time.Time
	proc.Eventually(t, "the backup has the present", func() error {
		if !r.Running() {
			t.Fatalf("the backup has ended:\n%s%s", &r.out, &r.problem)
		}
		chains, err := history.List(dir)
		var spans history.Spans
		for _, c := range chains {
			spans = spans.With(c.Spans...)
		}
		if spans.Has(now) && spans.Has(now.Add(2*precision)) {
			return nil
		}
		if len(spans) == 0 || spans[len(spans)-1].From.After(now) {
			now = time.Now()
		}
		return fmt.Errorf("it has %v (%w)", spans, err)
	})
	return now.Format(time.RFC3339Nano)
}

// pass returns the present as a moment which no later write belongs to.
func pass() string {
	now := time.Now()
	time.Sleep(2 * precision)
	return now.Format(time.RFC3339Nano)
}

func (r *run) stop(t *testing.T, want string) {
	t.Helper()
	rig.Check(t, r.Signal(syscall.SIGTERM))
	r.succeeds(t, want)
}

func masters(c *rig.Cluster) (all []*rig.Node) {
	for _, n := range c.Nodes {
		if n.Running() && n.Expect("role", "master", "INFO", "replication") == nil {
			all = append(all, n)
		}
	}
	return all
}

func onMasters(t *testing.T, c *rig.Cluster, args ...string) {
	t.Helper()
	for _, n := range masters(c) {
		n.Must(t, args...)
	}
}

// wantMoment restores a moment into an emptied cluster.
func wantMoment(t *testing.T, dir string, target *rig.Cluster, until string, want map[string]string, options ...string) {
	t.Helper()
	onMasters(t, target, "FLUSHALL")
	start(t, append([]string{"restore", dir, target.Nodes[0].Addr(), "--until", until}, options...)...).succeeds(t, fmt.Sprintf("Restored %d key", len(want)))
	wantSame(t, want, held(t, target))
}

func library(name string) string {
	return fmt.Sprintf("#!lua name=%s\nredis.register_function('%[1]s', function() return '%[1]s' end)", name)
}

func TestGoingBackInTime(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 2, Replicas: 1, Args: debug, Prepare: (*proc.Server).EnableProxy})
	target, dir := cluster(t, 3, 0), filepath.Join(t.TempDir(), "live")
	address, into, proxy := c.Nodes[0].Addr(), target.Nodes[0].Addr(), c.Nodes[0].Proxy()
	send(t, c, sample(300))
	play(t, proxy, "SET counter 10", "SET draft:{a} text", "HSET fields a 1 b 2", "SELECT 3", "SET other 3", "SET stays 3")
	onMasters(t, c, "FUNCTION", "LOAD", library("first"))
	follow := func() *run { return start(t, "backup", address, dir, "--follow") }
	backup := follow()
	type moment struct {
		until string
		want  map[string]string
	}
	var moments []moment
	note := func(until string) { moments = append(moments, moment{until, held(t, c)}) }
	note(backup.reach(t, dir))
	follow().refuses(t, "another backup is writing")
	start(t, "backup", address, dir).refuses(t, "holds a continuous backup")

	// The first times of saved and of field a have passed long before they are replayed.
	play(t, proxy, "MULTI", "SET saved 1 PX 50", "HPEXPIRE fields 50 FIELDS 1 a", "APPEND saved 2", "PERSIST saved", "HPEXPIREAT fields "+year3000+" FIELDS 1 a", "EXEC",
		"INCR counter", "RPUSH list:3000 more", "DEL key:1 key:2", "APPEND draft:{a} ed", "RENAME draft:{a} final:{a}", "SUNIONSTORE final:set set:3 set:3000",
		"XADD stream:3 9-9 f v", "PEXPIREAT key:3 "+year3000, "SELECT 3", "MOVE other 4")
	onMasters(t, c, "FUNCTION", "LOAD", library("second"))
	onMasters(t, c, "FUNCTION", "DELETE", "first")
	script := proxy.Must(t, "SCRIPT", "LOAD", "return 'kept'").Text
	note(backup.reach(t, dir))

	backup.Kill()
	play(t, proxy, "INCR counter", "LPOP list:3", "SELECT 3", "FLUSHDB", "SET after 1")
	note(pass())
	play(t, proxy, "INCR counter")
	backup = follow()
	backup.reach(t, dir)

	rig.Check(t, move.Move{Spelling: move.Valkey, Source: c.Nodes[0], Target: c.Nodes[1], Last: 7000}.Run())
	play(t, proxy, "INCR counter")
	_, replica := c.MustShard(t, "counter")
	rig.Check(t, c.Promote(replica))
	c.MustSettle(t)
	play(t, proxy, "INCR counter", "SET taken old")
	before := held(t, c)
	play(t, proxy, "FLUSHALL", "SET taken new", "SET fresh 1")
	note(backup.reach(t, dir))

	t.Run("undo a flush", func(t *testing.T) {
		look := start(t, "restore", dir, address, "--dry-run")
		look.succeeds(t, "FLUSHDB of database 3\n")
		flushes := regexp.MustCompile(`--until (\S+)  FLUSHALL\n`).FindAllStringSubmatch(look.out.String(), -1)
		if len(flushes) != 1 {
			t.Fatalf("want one FLUSHALL in:\n%s", &look.out)
		}
		moments = append(moments, moment{flushes[0][1], maps.Clone(before)})
		maps.Copy(before, held(t, c))
		start(t, "restore", dir, address, "--until", flushes[0][1]).refuses(t, "pass --merge")
		start(t, "restore", dir, address, "--until", flushes[0][1], "--merge").succeeds(t, `Differs: "taken"`)
		wantSame(t, before, held(t, c))
		// The backup has followed the restore too.
		note(backup.reach(t, dir))
	})
	backup.stop(t, "Going on from")

	t.Run("each moment, in another shape", func(t *testing.T) {
		for _, m := range moments {
			wantMoment(t, dir, target, m.until, m.want)
		}
		wantMoment(t, dir, target, "latest", before)
	})
	t.Run("scripts and functions", func(t *testing.T) {
		onMasters(t, target, "FUNCTION", "FLUSH")
		wantMoment(t, dir, target, moments[1].until, moments[1].want)
		for _, n := range target.Nodes {
			if list := n.Must(t, "FUNCTION", "LIST").String(); strings.Contains(list, "first") || !strings.Contains(list, "second") {
				t.Errorf("%s has %s", n, list)
			}
			n.Must(t, "EVALSHA", script, "0")
		}
	})
	t.Run("some keys, made from others", func(t *testing.T) {
		want := maps.Clone(moments[1].want)
		maps.DeleteFunc(want, func(key, _ string) bool { return !strings.HasPrefix(key, "final:") })
		wantMoment(t, dir, target, moments[1].until, want, "--match", "final:*")
		send(t, target, [][]string{{"SET", "draft:{a}", "mine"}, {"SET", "final:{a}", "mine"}})
		want["draft:{a}"] = held(t, target)["draft:{a}"]
		start(t, "restore", dir, into, "--until", moments[1].until, "--match", "final:*", "--replace").succeeds(t, "Restored 2 keys")
		wantSame(t, want, held(t, target))
	})
	t.Run("refusals", func(t *testing.T) {
		for until, want := range map[string]string{"1h": "before the first snapshot; the backup has the moments from", "2999-01-01 00:00": "after the last moment", "soon": "is not a time", "": "is empty"} {
			start(t, "restore", dir, into, "--replace", "--until", until).refuses(t, want)
		}
		start(t, "backup", into, dir, "--follow").refuses(t, "another cluster")
		start(t, "backup", into, t.TempDir(), "--keep", "1h").refuses(t, "needs --follow")
	})
}

func damage(t *testing.T, pattern string) {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	file, err := os.ReadFile(paths[0])
	rig.Check(t, err)
	file[len(file)-10] ^= 1
	rig.Check(t, os.WriteFile(paths[0], file, 0o600))
}

func noise(n int) string {
	var text strings.Builder
	for text.Len() < n {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestAFullDiskAGapAndDamageSayWhatIsLeft(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1, Args: append([]string{"--repl-backlog-size", "1mb"}, debug...)})
	target, dir := cluster(t, 1, 0), t.TempDir()
	node, into := c.Nodes[0], target.Nodes[0].Addr()
	node.Must(t, "SET", "a", "1")
	// No file may pass 64 blocks.
	backup := startCommand(t, exec.Command("sh", "-c", `ulimit -f 64 && exec "$@"`, "sh", proc.ShoalPath(t), "cluster", "backup", node.Addr(), dir, "--follow"))
	first, wantFirst := backup.reach(t, dir), held(t, c)
	node.Must(t, "SET", "large", noise(200_000))
	backup.refuses(t, "file too large; it has the moments from")
	second, wantSecond := pass(), held(t, c)
	backup = start(t, "backup", node.Addr(), dir, "--follow")
	node.Must(t, "FUNCTION", "LOAD", library("brief"))
	backup.reach(t, dir)
	backup.stop(t, "Stopped")
	wantMoment(t, dir, target, second, wantSecond)

	node.Must(t, "FUNCTION", "DELETE", "brief")
	node.Must(t, "INCR", "a")
	lost := pass()
	for range 40 {
		node.Must(t, "SET", "large", strings.Repeat("x", 200_000))
	}
	node.Must(t, "DEL", "large")
	backup = start(t, "backup", node.Addr(), dir, "--follow")
	backup.reach(t, dir)
	node.Must(t, "INCR", "a")
	third, wantThird := backup.reach(t, dir), held(t, c)
	backup.stop(t, "the backup has a gap")
	start(t, "restore", dir, into, "--replace", "--until", lost).refuses(t, "in a gap; the backup has the moments from")
	wantMoment(t, dir, target, second, wantSecond)
	wantMoment(t, dir, target, third, wantThird)
	if list := target.Nodes[0].Must(t, "FUNCTION", "LIST"); len(list.Elems) > 0 {
		t.Errorf("a library that was deleted in the gap is back: %s", list)
	}

	chain := filepath.Join(dir, "chain-000001")
	rig.Check(t, os.Truncate(filepath.Join(chain, "changes-000001"), 20_000))
	start(t, "restore", dir, into, "--replace", "--until", third).refuses(t, "changes-000001 is cut short or damaged at byte")
	wantSame(t, wantThird, held(t, target))
	wantMoment(t, dir, target, first, wantFirst)
	backup = start(t, "backup", node.Addr(), dir, "--follow")
	backup.reach(t, dir)
	backup.stop(t, "Taking a snapshot")
	wantMoment(t, dir, target, "latest", wantThird)

	// A backup that goes on finds damage by itself, and starts afresh.
	damage(t, filepath.Join(dir, "chain-000002", "snapshot-*"))
	start(t, "restore", dir, into, "--replace").refuses(t, "the backup has the moments from")
	backup = start(t, "backup", node.Addr(), dir, "--follow")
	proc.Eventually(t, "a third chain is whole", func() error {
		if chains, err := history.List(dir); len(chains) < 3 || len(chains[2].Spans) == 0 {
			return fmt.Errorf("not yet (%w)", err)
		}
		return nil
	})
	backup.stop(t, "is damaged")
	wantMoment(t, dir, target, "latest", wantThird)
}

func TestNewSnapshotsLeaveNoHoleAndOldOnesGo(t *testing.T) {
	t.Parallel()
	c, dir := cluster(t, 1, 0), t.TempDir()
	node := c.Nodes[0]
	backup := start(t, "backup", node.Addr(), dir, "--follow", "--keep", "1s")
	backup.reach(t, dir)
	proc.Eventually(t, "the first two chains are deleted", func() error {
		node.Must(t, "INCR", "counter")
		if chains, err := history.List(dir); err != nil || filepath.Base(chains[0].Path) < "chain-000003" {
			return fmt.Errorf("not yet (%w)", err)
		}
		return nil
	})
	want := held(t, c)
	backup.reach(t, dir)
	backup.stop(t, "Deleted")
	chains, err := history.List(dir)
	rig.Check(t, err)
	var spans history.Spans
	for _, chain := range chains {
		spans = spans.With(chain.Spans...)
	}
	if len(spans) != 1 || spans[0].To.Sub(spans[0].From) < time.Second {
		t.Fatalf("the backup has %v:\n%s", spans, &backup.out)
	}
	wantMoment(t, dir, c, "latest", want)
}

func TestASentinelGroupOverTLSWithItsUsersAndSettings(t *testing.T) {
	t.Parallel()
	id, dir := certstest.New(t).Issue("node"), t.TempDir()
	guarded := func() *proc.Server {
		s := proc.Prepare(t, proc.Options{Args: debug})
		s.Args = slices.Concat(s.Args, id.ServerFlags(), []string{
			"--cluster-enabled", "yes", "--port", "0", "--tls-port", strconv.Itoa(s.Port), "--tls-cluster", "yes", "--cluster-secret", "the-secret-of-the-cluster",
			"--user", "default", "off", "--user", rig.User, "on", ">" + rig.Password, "~*", "&*", "+@all",
		})
		t.Cleanup(wire.Guard(s.Addr(), wire.Access{TLS: id.Client(), User: rig.User, Password: rig.Password}))
		rig.Check(t, s.Restart())
		return s
	}
	serve := func(s *proc.Server, commands ...string) {
		play(t, s, append(commands, "CLUSTER ADDSLOTSRANGE 0 16383")...)
		proc.Eventually(t, "it takes writes", func() error {
			_, err := s.Call("DEL", "a")
			return err
		})
	}
	tool := func(args ...string) *run {
		cmd := proc.Operator(t, slices.Concat(args, id.ClientFlags(), []string{"--user", rig.User})...)
		cmd.Env = append(os.Environ(), "SHOALCLI_AUTH="+rig.Password)
		return startCommand(t, cmd)
	}
	group, target := guarded(), guarded()
	serve(group, "CLUSTER SET-SENTINEL-NAME shop")
	serve(target)
	play(t, group, "MSET a 1 b 2 quiet 0", "RPUSH queue x y", "SELECT 1", "SET a other", "ACL SETUSER app on >first ~app:* +get", "CLUSTER SET-CONFIG maxmemory 300mb")
	plain := t.TempDir()
	tool("backup", group.Addr(), plain).succeeds(t, "Backed up 5 keys")
	backup := tool("backup", group.Addr(), dir, "--follow")
	backup.reach(t, dir)
	play(t, group, "RENAME b c", "LMOVE queue done LEFT RIGHT", "SWAPDB 0 1", "APPEND a s")
	until, want := backup.reach(t, dir), contents.Of(t, group)
	backup.stop(t, "Stopped")

	user := group.Must(t, "ACL", "GETUSER", "app").String()
	for _, from := range [][]string{{dir, "--until", until}, {plain}} {
		restore := append([]string{"restore", from[0], target.Addr(), "--replace"}, from[1:]...)
		play(t, target, "ACL SETUSER app reset on >second", "CLUSTER SET-CONFIG maxmemory 200mb")
		tool(restore...).succeeds(t, "--users restores them")
		if len(from) > 1 {
			wantSame(t, want, contents.Of(t, target))
		}
		if target.Must(t, "ACL", "GETUSER", "app").String() == user {
			t.Error("a password came back unasked")
		}
		tool(append(restore, "--users", "--settings")...).succeeds(t, "Restored 3 users")
		if got := target.Must(t, "ACL", "GETUSER", "app").String(); got != user {
			t.Errorf("the user is %s, want %s", got, user)
		}
		target.AwaitInfo(t, "maxmemory", strconv.Itoa(300<<20))
	}
}

func TestTheSampleOfAContinuousBackupRestores(t *testing.T) {
	t.Parallel()
	c := cluster(t, 1, 0)
	node := c.Nodes[0]
	restore := []string{"restore", "../../../internal/operator/backup/testdata/history-1", node.Addr()}
	start(t, append(restore, "--dry-run")...).succeeds(t, "FLUSHDB of database 2")
	start(t, restore...).succeeds(t, "Restored 3 keys")

	// Without its head a chain still has the moments that its records tell of, even beside a new one.
	dir := t.TempDir()
	rig.Check(t, os.CopyFS(dir, os.DirFS(restore[1])))
	damage(t, filepath.Join(dir, "*", "head"))
	start(t, "backup", node.Addr(), dir, "--follow").refuses(t, "which cluster")
	_, err := history.Add(dir, "")
	rig.Check(t, err)
	look := start(t, "restore", dir, node.Addr(), "--merge")
	if look.succeeds(t, "head is damaged"); !strings.Contains(look.out.String(), "later change") {
		t.Errorf("it is silent on what it leaves out:\n%s", &look.out)
	}
	if got := strings.Join(append(node.Must(t, "MGET", "a").Strings(), node.Must(t, "LRANGE", "list", "0", "-1").Strings()...), " "); got != "2 x y" {
		t.Errorf("got %q", got)
	}
}
