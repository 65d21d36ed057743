package changes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
	"shoal/internal/wire/certs/certstest"
)

func TestMain(m *testing.M) {
	logging.Disable()
	os.Exit(m.Run())
}

// printer is a run of "shoal cluster changes".
type printer struct {
	*proc.Child
	path string
	// seen counts the lines that have been expected, or passed over.
	seen int
	// cursor and time are those of the last line that had one.
	cursor string
	time   time.Time
}

// startPrinter returns once the first line has come, and so nothing can be missed.
func startPrinter(t *testing.T, password string, args ...string) *printer {
	t.Helper()
	p := &printer{path: filepath.Join(t.TempDir(), "changes")}
	out, err := os.Create(p.path)
	rig.Check(t, err)
	defer out.Close()
	cmd := proc.Operator(t, append([]string{"changes"}, args...)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = out, t.Output(), append(os.Environ(), "SHOALCLI_AUTH="+password)
	p.Child, err = proc.Spawn(cmd)
	rig.Check(t, err)
	t.Cleanup(p.Kill)
	p.await(t, 1)
	return p
}

func (p *printer) await(t *testing.T, count int) (lines [][]byte) {
	t.Helper()
	proc.Eventually(t, "a line is printed", func() error {
		text, err := os.ReadFile(p.path)
		if lines = bytes.Split(text, []byte("\n")); len(lines) <= count {
			return fmt.Errorf("it has printed %s (%w)", text, err)
		}
		return nil
	})
	return lines[:len(lines)-1]
}

var varying = regexp.MustCompile(`,"time":"[^"]*"|,"reason":"[^"]*"|"type":`)

// expect takes the next lines but those of progress. They are given without times, and with "…" for a cursor.
func (p *printer) expect(t *testing.T, want ...string) {
	t.Helper()
	for len(want) > 0 {
		p.seen++
		text := p.await(t, p.seen)[p.seen-1]
		var line struct {
			Type, Cursor string
			Time         time.Time
		}
		rig.Check(t, json.Unmarshal(text, &line))
		if line.Cursor != "" {
			p.cursor, text = line.Cursor, bytes.Replace(text, []byte(`"cursor":"`+line.Cursor+`"`), []byte("…"), 1)
		}
		if p.time = line.Time; line.Type == "progress" {
			continue
		}
		if got := varying.ReplaceAllString(string(text), ""); got != "{"+want[0]+"}" {
			t.Fatalf("got  %s\nwant {%s}", got, want[0])
		}
		want = want[1:]
	}
}

func set(key, value string) string {
	return fmt.Sprintf(`"change","db":0,"keys":[%q],"command":["SET",%q,%q],…`, key, key, value)
}

func send(t *testing.T, conn *wire.Conn, lines ...string) {
	t.Helper()
	for _, line := range lines {
		_, err := conn.Call(strings.Fields(line)...)
		rig.Check(t, err)
	}
}

func appendOnlyFile(t *testing.T, s *proc.Server) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.Dir, "appendonlydir", "*.incr.aof"))
	rig.Check(t, err)
	text, err := os.ReadFile(paths[0])
	rig.Check(t, err)
	return string(text)
}

func TestALoneNodesChangesArePrintedExactly(t *testing.T) {
	t.Parallel()
	s := proc.Run(t, proc.Options{Args: []string{"--appendonly", "yes"}})
	conn := s.Connect(t)
	send(t, conn, "SET old 1", "FLUSHALL", "HSET user:1 name Ada", "PEXPIREAT user:1 99999999999999")
	if strings.Contains(appendOnlyFile(t, s), "PING") {
		t.Error("the log has marks before it has had a reader")
	}
	p := startPrinter(t, "", s.Addr())
	send(t, conn, "SET \xff\x00 <é>", "PUBLISH channel message", "MULTI", "INCR n", "SELECT 2", "RPUSH user:list a", "EXEC")
	p.expect(t,
		`"change","db":0,"keys":[{"base64":"/wA="}],"command":["SET",{"base64":"/wA="},"<é>"],…`,
		`"change","db":0,"keys":["n"],"command":["INCR","n"],"more":true`,
		`"change","db":2,"keys":["user:list"],"command":["RPUSH","user:list","a"],…`)
	s.Must(t, "SCRIPT", "LOAD", "return 1")
	p.expect(t, `"change","db":2,"command":["SCRIPT","LOAD","return 1"],…`)
	send(t, conn, "SET last 1", "FLUSHDB", "SELECT 0")
	p.expect(t, `"change","db":2,"keys":["last"],"command":["SET","last","1"],…`)
	before := p.time
	if p.expect(t, `"change","db":2,"command":["FLUSHDB"],"slots":[[0,16383]],…`); !p.time.After(before) {
		t.Errorf("no moment lies between %v and the flush at %v", before, p.time)
	}
	rig.Check(t, p.Terminate())

	send(t, conn, "SET other 1", "SET user:2 b")
	p = startPrinter(t, "", s.Addr(), "--from", p.cursor, "--match", "user:*")
	p.expect(t, set("user:2", "b"))
	// It has all of the log, so it goes on through a restart.
	rig.Check(t, s.Terminate())
	rig.Check(t, s.Restart())
	s.Must(t, "DEL", "user:2")
	p.expect(t, `"change","db":0,"keys":["user:2"],"command":["DEL","user:2"],…`)
	old := p.cursor
	s.Must(t, "SET", "missed", "1")
	rig.Check(t, s.Restart())
	p.Kill()
	copied := []string{
		`"copy","slots":[[0,16383]]`,
		`"key","db":0,"keys":["user:1"],"command":["HSET","user:1","name","Ada"]`,
		`"key","db":0,"keys":["user:1"],"command":["PEXPIREAT","user:1","99999999999999"]`,
		`"copied","slots":[[0,16383]],…`,
	}
	startPrinter(t, "", s.Addr(), "--from", old, "--match", "user:*").expect(t, append([]string{`"gap","slots":[[0,16383]],…`}, copied...)...)
	startPrinter(t, "", s.Addr(), "--copy", "--match", "user:*").expect(t, copied...)

	proc.Operate(t, false, "is not a whole cursor", "changes", s.Addr(), "--from", old[:len(old)-2])
	proc.Operate(t, false, "--from is empty", "changes", s.Addr(), "--from", "")
	for _, program := range []proc.Program{proc.Redis, proc.Valkey} {
		t.Run(string(program)+" loads a log with marks", func(t *testing.T) {
			peer := proc.Prepare(t, proc.Options{Program: program, Args: []string{"--appendonly", "yes"}})
			rig.Check(t, os.CopyFS(peer.Dir, os.DirFS(s.Dir)))
			rig.Check(t, peer.Restart())
			if got, want := peer.Must(t, "DBSIZE").Text, s.Must(t, "DBSIZE").Text; got != want {
				t.Errorf("it has %s keys of %s", got, want)
			}
			proc.Operate(t, false, "is not a node of Shoal", "changes", peer.Addr())
		})
	}
}

func TestAReaderThatTakesNothingIsDroppedAndNeverAwaited(t *testing.T) {
	t.Parallel()
	s := proc.Run(t, proc.Options{Args: []string{"--appendonly", "no", "--repl-backlog-size", "1mb", "--client-output-buffer-limit", "replica 2mb 0 0"}})
	reader := s.Connect(t)
	_, err := reader.Call("FEED", "FOLLOW", `{"id":"1","name":"stuck","shard":"000000000000"}`)
	rig.Check(t, err)
	conn := s.Connect(t)
	if info := s.Must(t, "INFO", "replication").Info(); info["connected_slaves"] != "0" || !strings.HasPrefix(info["shoal_feed_reader0"], "name=stuck,") {
		t.Error(info)
	}
	proc.Eventually(t, "it is dropped", func() error {
		for range 32 {
			send(t, conn, "SET k "+strings.Repeat("v", 64<<10))
		}
		if !strings.Contains(s.Log(), "bytes behind") {
			return os.ErrExist
		}
		return nil
	})
}

func TestAGroupsWritesComeOnlyOnceTheyAreSafe(t *testing.T) {
	t.Parallel()
	id := certstest.New(t).Issue("node")
	var group []*proc.Server
	create := append([]string{"create", "--sentinel", "mymaster"}, id.ClientFlags()...)
	for range 3 {
		s := proc.Prepare(t, proc.Options{})
		s.Args = slices.Concat(id.ServerFlags(), []string{
			"--cluster-enabled", "yes", "--cluster-node-timeout", "120000", "--port", "0", "--tls-port", strconv.Itoa(s.Port), "--tls-cluster", "yes",
			"--sentinel-port", strconv.Itoa(s.Port + proc.ProxyOffset),
			"--user", "reader", "on", ">secret", "+feed", "--user", "writer", "on", ">secret", "~*", "+@write",
		})
		t.Cleanup(wire.Guard(s.Addr(), wire.Access{TLS: id.Client(), User: "default", Password: "it has none"}))
		rig.Check(t, s.Restart())
		group, create = append(group, s), append(create, s.Addr())
	}
	proc.Operate(t, true, "takes writes", create...)
	slices.SortStableFunc(group, func(a, b *proc.Server) int {
		return strings.Compare(a.Must(t, "INFO", "replication").Info()["role"], b.Must(t, "INFO", "replication").Info()["role"])
	})
	master, replica := group[0], group[1]
	for _, s := range group[1:] {
		s.AwaitInfo(t, "master_link_status", "up")
	}
	p := startPrinter(t, "secret", slices.Concat([]string{replica.Addr(), "--user", "reader"}, id.ClientFlags())...)
	master.Must(t, "MSET", "a", "1", "b", "2")
	p.expect(t, `"change","db":0,"keys":["a","b"],"command":["MSET","a","1","b","2"],…`)

	rig.Check(t, replica.Freeze())
	conn := master.Connect(t)
	rig.Check(t, conn.Send("SET", "held", strings.Repeat("v", 1000)))
	proc.Eventually(t, "time marks have queued behind the write", func() error {
		line := master.Must(t, "INFO", "replication").Info()["shoal_feed_reader0"]
		_, text, _ := strings.Cut(line, "behind_bytes=")
		if behind, _ := strconv.Atoi(text); behind < 1200 {
			return fmt.Errorf("the reader is %s", line)
		}
		return nil
	})
	if bytes.Contains(bytes.Join(p.await(t, 0), nil), []byte("held")) {
		t.Fatal("a write was printed that a member lacks")
	}
	rig.Check(t, replica.Thaw())
	p.expect(t, set("held", strings.Repeat("v", 1000)))

	proc.Operate(t, true, "", slices.Concat([]string{"failover", replica.Addr()}, id.ClientFlags())...)
	replica.Must(t, "SET", "after", "failover")
	p.expect(t, set("after", "failover"))

	refused := proc.Operator(t, slices.Concat([]string{"changes", replica.Addr(), "--user", "writer"}, id.ClientFlags())...)
	refused.Env = append(os.Environ(), "SHOALCLI_AUTH=secret")
	if output, err := refused.CombinedOutput(); err == nil || !bytes.Contains(output, []byte("needs +feed")) {
		t.Errorf("%s, %v", output, err)
	}
	proc.Operate(t, false, "another cluster", "changes", proc.Run(t, proc.Options{}).Addr(), "--from", p.cursor)
}
