package commands

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

var fieldKeys = []string{"small", "large", "persisted", "emptied"}

// writeFields uses every command that is logged in a way of its own, on keys with a prefix.
func writeFields(t *testing.T, s *proc.Server, prefix string) {
	t.Helper()
	conn := s.Connect(t)
	run := func(line string) {
		t.Helper()
		if _, err := conn.Call(strings.Fields(strings.ReplaceAll(line, "@", prefix))...); err != nil {
			t.Fatalf("%s: %s: %v", s, line, err)
		}
	}
	for _, key := range []string{"@small", "@large"} {
		for _, line := range []string{
			"HSET # a 1 b 2 c 3 d 4 e 5 f 6 g 7 h 8", "HEXPIRE # 5000 NX FIELDS 3 a b none", "HPEXPIREAT # 4000000000123 FIELDS 2 c d",
			"HINCRBY # a 1", "HINCRBYFLOAT # b 0.5", "HSETEX # FNX EX 7000 FIELDS 2 i 9 j 10", "HSETEX # KEEPTTL FIELDS 2 i 11 k 12",
			"HGETEX # PX 9000000 FIELDS 2 e none", "HGETEX # PERSIST FIELDS 1 d", "HGETDEL # FIELDS 1 f", "HEXPIRE # 0 FIELDS 1 g",
			"HPEXPIRE # 1 FIELDS 1 h",
		} {
			run(strings.Replace(line, "#", key, 1))
		}
	}
	run("HSET @large long " + strings.Repeat("x", 100))
	run("HSETEX @persisted EX 1000 FIELDS 1 a 1")
	run("HPERSIST @persisted FIELDS 1 a")
	run("HSETEX @emptied PX 1 FIELDS 1 a 1")
	// The peers count a field until they have deleted it.
	proc.Eventually(t, "the fields have expired", func() error {
		for key, want := range map[string]string{"small": ":8", "large": ":9", "emptied": ":0"} {
			if got := s.Must(t, "HLEN", prefix+key).String(); got != want {
				return fmt.Errorf("%s has %s fields", key, got)
			}
		}
		return nil
	})
}

func describeFields(t *testing.T, s *proc.Server, prefixes ...string) (text string) {
	t.Helper()
	for _, prefix := range prefixes {
		for _, key := range fieldKeys {
			names := slices.Sorted(slices.Values(append(s.Must(t, "HKEYS", prefix+key).Strings(), "none")))
			values := s.Must(t, append([]string{"HMGET", prefix + key}, names...)...)
			times := s.Must(t, append([]string{"HPEXPIRETIME", prefix + key, "FIELDS", strconv.Itoa(len(names))}, names...)...)
			text += fmt.Sprintln(prefix+key, names, values, times)
		}
	}
	return text
}

func TestExpiringFieldsGoToEachPeerAndBack(t *testing.T) {
	for _, peer := range []proc.Program{proc.Valkey, proc.Redis} {
		t.Run("to "+string(peer), func(t *testing.T) { carryFields(t, proc.Shoal, peer) })
		t.Run("from "+string(peer), func(t *testing.T) { carryFields(t, peer, proc.Shoal) })
	}
}

func carryFields(t *testing.T, from, to proc.Program) {
	source := proc.Run(t, proc.Options{Program: from, Args: []string{"--appendonly", "yes", "--appendfsync", "always", "--repl-diskless-sync-delay", "0"}})
	target := proc.Run(t, proc.Options{Program: to, Args: []string{"--appendonly", "no"}})
	writeFields(t, source, "snapshot:")
	target.Must(t, "REPLICAOF", source.Host, strconv.Itoa(source.Port))
	target.AwaitInfo(t, "master_link_status", "up")
	writeFields(t, source, "stream:")
	want := describeFields(t, source, "snapshot:", "stream:")
	holdsAll := func(what string, s *proc.Server) {
		t.Helper()
		proc.Eventually(t, what, func() error {
			if got := describeFields(t, s, "snapshot:", "stream:"); got != want {
				return fmt.Errorf("got\n%swant\n%s", got, want)
			}
			return nil
		})
	}
	holdsAll("the replica has the fields", target)

	if from == proc.Shoal {
		source.Must(t, "CONFIG", "SET", "rdb-format", string(to))
	}
	target.Must(t, "REPLICAOF", "NO", "ONE")
	target.Must(t, "FLUSHALL")
	for _, key := range source.Must(t, "KEYS", "*").Strings() {
		target.Must(t, "RESTORE", key, "0", source.Must(t, "DUMP", key).Text)
	}
	holdsAll("the payloads have the fields", target)

	source.Must(t, "SAVE")
	for appendOnly, name := range map[string]string{"no": "dump.rdb", "yes": "appendonlydir"} {
		loader := proc.Prepare(t, proc.Options{Program: to, Args: []string{"--appendonly", appendOnly}})
		copyFiles := os.Link
		if appendOnly == "yes" {
			copyFiles = func(old, dir string) error { return os.CopyFS(dir, os.DirFS(old)) }
		}
		if err := copyFiles(filepath.Join(source.Dir, name), filepath.Join(loader.Dir, name)); err != nil {
			t.Fatal(err)
		}
		if err := loader.Restart(); err != nil {
			t.Fatal(err)
		}
		holdsAll(name+" has the fields", loader)
	}
}

func TestFilesAreVersion11WhileNoFieldExpires(t *testing.T) {
	s := proc.Run(t, proc.Options{})
	for _, step := range [][2]string{
		{"HSET h a 1", "REDIS0011"}, {"HEXPIRE h 1000 FIELDS 1 a", "REDIS0012"}, {"MOVE h 3", "REDIS0012"},
		{"CONFIG SET rdb-format valkey", "VALKEY080"}, {"SWAPDB 0 3", "VALKEY080"}, {"COPY h other", "VALKEY080"},
		{"HPERSIST h FIELDS 1 a", "VALKEY080"}, {"SET other text", "REDIS0011"},
		{"HEXPIRE h 1000 FIELDS 1 a", "VALKEY080"}, {"FLUSHALL", "REDIS0011"},
	} {
		s.Must(t, strings.Fields(step[0])...)
		s.Must(t, "SAVE")
		if file, err := os.ReadFile(filepath.Join(s.Dir, "dump.rdb")); err != nil || !strings.HasPrefix(string(file), step[1]) {
			t.Errorf("after %s the file starts with %.9q (%v), not %s", step[0], file, err, step[1])
		}
	}
}

// Nothing deletes the field here, so only the time can tell a replica, a watch and a cache.
func TestAFieldExpiresForReadersBeforeItIsDeleted(t *testing.T) {
	master := proc.Run(t, proc.Options{Args: []string{"--enable-debug-command", "yes"}})
	replica := proc.Run(t, proc.Options{Args: []string{"--replicaof", master.Host + " " + strconv.Itoa(master.Port)}})
	replica.AwaitInfo(t, "master_link_status", "up")
	master.Must(t, "DEBUG", "SET-ACTIVE-EXPIRE", "0")
	writer, cache := master.Connect(t), replica.Connect(t)
	call := func(conn *wire.Conn, line string) wire.Reply {
		t.Helper()
		reply, err := conn.Call(strings.Fields(line)...)
		if err != nil {
			t.Fatal(line, err)
		}
		return reply
	}
	call(cache, "HELLO 3")
	// On a slow machine the field may be gone before it has been read.
	for life, seen := 200, false; !seen; life *= 2 {
		for _, line := range []string{"UNWATCH", "HSET h lasting 1", "HSETEX h PX " + strconv.Itoa(life) + " FIELDS 1 brief 1", "WATCH h", "WAIT 1 0"} {
			call(writer, line)
		}
		call(cache, "CLIENT TRACKING OFF")
		call(cache, "CLIENT TRACKING ON")
		seen = call(cache, "HLEN h").String() == ":2"
	}
	if push, err := cache.Receive(); err != nil || !strings.Contains(push.String(), "invalidate") {
		t.Fatalf("the cache got %s, %v", push, err)
	}
	if left := call(cache, "HKEYS h").Strings(); !slices.Equal(left, []string{"lasting"}) {
		t.Errorf("the replica shows %q", left)
	}
	proc.Eventually(t, "the master hides the field", func() error {
		if n := call(writer, "HLEN h").String(); n != ":1" {
			return fmt.Errorf("it has %s", n)
		}
		return nil
	})
	if call(writer, "MULTI"); !call(writer, "EXEC").Nil {
		t.Error("the watch held")
	}
	if n := master.Must(t, "INFO", "stats").Info()["expired_fields"]; n != "0" {
		t.Errorf("reads have deleted %s fields", n)
	}

	master.Must(t, "DEBUG", "SET-ACTIVE-EXPIRE", "1")
	replica.AwaitInfo(t, "db0", "keys=1,expires=0,avg_ttl=0,subexpiry=0,keys_with_volatile_items=0")
	master.AwaitInfo(t, "expired_fields", "1")
}
