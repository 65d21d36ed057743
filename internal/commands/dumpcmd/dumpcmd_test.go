package dumpcmd

import (
	"bufio"
	"context"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/persistence/rdb"
	"shoal/internal/wire/resp"
)

var hello = string(rdb.AppendPayload(nil, value.Value{Bytes: []byte("hello")}, false))

type source struct {
	*enginetest.Client
	t      *testing.T
	engine *engine.Engine
	stop   func()
}

func newSource(t *testing.T, keys ...string) source {
	stopping, stop := context.WithCancel(t.Context())
	links := &Links{Stopping: stopping}
	t.Cleanup(func() { _ = links.Close() })
	engine := enginetest.NewEngine(t, append(Commands(links), nestingPut)...)
	s := source{enginetest.NewClient(engine), t, engine, stop}
	for _, key := range keys {
		s.want("+OK", "RESTORE", key, "0", hello)
	}
	return s
}

func (s source) want(prefix string, args ...string) {
	s.t.Helper()
	if got := s.Do(args...); !strings.HasPrefix(got, prefix) {
		s.t.Errorf("%q: got %q, want %q", args, got, prefix)
	}
}

// fakeTarget answers each command with what answer returns. An empty answer
// closes the connection, and "silence" is none.
func fakeTarget(t *testing.T, answer func(args []string) string) (port string, connections *atomic.Int32) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var accepting sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); accepting.Wait() })
	connections = new(atomic.Int32)
	accepting.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			go serve(conn, answer)
		}
	})
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port, connections
}

func serve(conn net.Conn, answer func([]string) string) {
	defer conn.Close()
	parser, in := resp.Parser{MaxBulk: 1 << 20}, bufio.NewReader(conn)
	var request []byte
	for b, err := in.ReadByte(); err == nil; b, err = in.ReadByte() {
		request = append(request, b)
		args, length, _ := parser.Parse(request, nil)
		if length == 0 {
			continue
		}
		var words []string
		for _, arg := range args {
			words = append(words, string(arg))
		}
		request = nil
		if reply := answer(words); reply == "" {
			return
		} else if reply != "silence" {
			_, _ = io.WriteString(conn, reply+"\r\n")
		}
	}
}

func TestRestoreIsLoggedWithAnAbsoluteTime(t *testing.T) {
	s := newSource(t)
	log := s.engine.Log.NewReader()
	s.want("+OK", "RESTORE", "key", "100000", hello)
	args, _, _ := (&resp.Parser{MaxBulk: 100}).Parse(log.Peek(), nil)
	if at, _ := resp.ParseInt(args[2]); at < 1e12 || string(args[len(args)-1]) != "ABSTTL" {
		t.Errorf("logged %q", args)
	}
	log.SkipTo(s.engine.Log.End())
	s.want("+OK", "RESTORE", "key", "1", hello, "ABSTTL", "REPLACE")
	if got := log.Peek(); string(got) != string(resp.AppendCommand(nil, "DEL", "key")) {
		t.Errorf("logged %q", got)
	}
}

func TestMigrateDeletesOnlyWhatTheTargetTook(t *testing.T) {
	for reply, want := range map[string]string{
		"-BUSYKEY taken": "-ERR Target instance replied with error: BUSYKEY taken",
		"":               "-IOERR error or timeout reading",
		"$3":             "-IOERR error or timeout reading",
	} {
		port, _ := fakeTarget(t, func(args []string) string {
			if args[1] == "second" {
				return reply
			}
			return "+OK"
		})
		s := newSource(t, "first", "second")
		log := s.engine.Log.NewReader()
		s.want(want, "MIGRATE", "127.0.0.1", port, "", "0", "30000", "KEYS", "first", "first", "missing", "second")
		s.want("$-1", "DUMP", "first")
		s.want("$17", "DUMP", "second")
		if got := log.Peek(); string(got) != string(resp.AppendCommand(nil, "DEL", "first")) {
			t.Errorf("logged %q", got)
		}
	}
}

func TestMigrateTimesOut(t *testing.T) {
	s := newSource(t, "moving")
	port, _ := fakeTarget(t, func(args []string) string {
		if args[0] == "SELECT" {
			return "+OK"
		}
		return "silence"
	})
	s.want("-IOERR", "MIGRATE", "127.0.0.1", port, "moving", "0", "200")
	s.want("$17", "DUMP", "moving")
}

func TestMigrateAwaitsAHungTargetWithNoSlotLocked(t *testing.T) {
	s := newSource(t, "moving")
	var hung atomic.Bool
	passed := make(chan struct{}, 2)
	port, _ := fakeTarget(t, func([]string) string {
		if !hung.Load() {
			return "+OK"
		}
		s.engine.Keyspace.Barrier() // as a route change does
		passed <- struct{}{}
		return "-ERR awake"
	})
	s.want("+OK", "MIGRATE", "127.0.0.1", port, "moving", "0", "30000", "COPY")
	hung.Store(true)
	s.want("-ERR Target instance replied with error: ERR awake", "MIGRATE", "127.0.0.1", port, "moving", "0", "30000")
	if len(passed) != 2 {
		t.Errorf("the barrier passed %d times, want once for the idle link and once for a new one", len(passed))
	}
	s.want("$17", "DUMP", "moving")
}

func TestMigrateReusesItsLinkAndReplacesADeadOne(t *testing.T) {
	var hangUp atomic.Bool
	port, connections := fakeTarget(t, func([]string) string {
		if hangUp.Swap(false) {
			return ""
		}
		return "+OK"
	})
	var keys []string
	for i := range batchKeys + 10 {
		keys = append(keys, strconv.Itoa(i))
	}
	s := newSource(t, keys...)
	migrate := func(options ...string) {
		s.want("+OK", append([]string{"MIGRATE", "127.0.0.1", port, "", "0", "30000"}, options...)...)
	}
	migrate("COPY", "KEYS", "0")
	if migrate("KEYS", "0"); connections.Load() != 1 {
		t.Errorf("%d connections", connections.Load())
	}
	hangUp.Store(true)
	migrate(append([]string{"KEYS"}, keys...)...)
	if left := s.engine.Keyspace.Counts().Keys; connections.Load() != 2 || left != 0 {
		t.Errorf("%d connections, %d keys left", connections.Load(), left)
	}
}
