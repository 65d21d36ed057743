package scriptcmd_test

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"shoal/internal/commands/scriptcmd"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/replication/replog"
	"shoal/internal/script/catalog"
)

func start(tb testing.TB) (*engine.Engine, func() *enginetest.Client) {
	tb.Helper()
	e := enginetest.NewEngine(tb)
	e.Install(append(enginetest.Toys(), scriptcmd.New(&e.Keyspace.Catalog, e.Memory, slog.New(slog.DiscardHandler)).Commands()...))
	return e, func() *enginetest.Client {
		c := enginetest.NewClient(e)
		tb.Cleanup(c.Close)
		return c
	}
}

func sha(source string) string { return catalog.IDOf([]byte(source)).String() }

func want(t *testing.T, c *enginetest.Client, prefix string, args ...string) {
	t.Helper()
	if got := c.Do(args...); !strings.HasPrefix(got, prefix) {
		t.Fatalf("%q gave %q, want %q", args, got, prefix)
	}
}

func TestWhoeverUsesAScriptWaitsUntilItIsSafe(t *testing.T) {
	e, connect := start(t)
	defer e.Log.NewReader().Close()
	replica := e.Gate.Hold(0)
	var tickets []replog.Ticket
	for _, args := range [][]string{{"EVAL", "return 1", "0"}, {"EVALSHA", sha("return 1"), "0"}, {"SCRIPT", "EXISTS", sha("return 1")}} {
		c := connect()
		_, task := c.Start(args...)
		ticket := c.Ticket()
		if task != nil && task.Run() {
			ticket = task.Ticket
		}
		if tickets = append(tickets, ticket); e.Gate.Check(ticket) != replog.Held {
			t.Errorf("%q was answered before the replica had the script", args)
		}
	}
	replica.Advance(e.Log.End())
	for _, ticket := range tickets {
		if e.Gate.Check(ticket) != replog.Passed {
			t.Error("a reply is still held")
		}
	}
}

func TestAScriptIsLoggedOnceAndNeverByAReplica(t *testing.T) {
	e, connect := start(t)
	defer e.Log.NewReader().Close()
	c := connect()
	e.Control.SetRole(true, false)
	want(t, c, "$40", "SCRIPT", "LOAD", "return 1")
	want(t, c, ":1", "EVALSHA", sha("return 1"), "0")
	if e.Log.End() != 0 {
		t.Fatal("a replica wrote to its log")
	}
	e.Control.SetRole(false, false)
	want(t, c, ":1", "EVALSHA", sha("return 1"), "0")
	logged := e.Log.End()
	want(t, c, ":1", "EVAL", "return 1", "0")
	if logged == 0 || e.Log.End() != logged {
		t.Errorf("the log ended at %d after the first run as a master, and at %d after the second", logged, e.Log.End())
	}
}

func TestFlagsDecideWhatIsAdmitted(t *testing.T) {
	e, connect := start(t)
	const writes, reads, stale = "#!lua\nreturn 1", "#!lua flags=no-writes\nreturn 1", "#!lua flags=no-writes,allow-stale\nreturn redis.pcall('read', 'k')"
	c := connect()
	want(t, c, ":1", "EVAL", reads, "0")

	resume := e.Control.PauseWrites()
	want(t, c, ":1", "EVAL", reads, "0")
	for _, args := range [][]string{{"EVAL", writes, "0"}, {"EVAL", "return 1", "0"}, {"EVAL_RO", "return 'new'", "0"}} {
		if reply, task := connect().Start(args...); task == nil {
			t.Errorf("%q gave %q while writes were paused", args, reply)
		}
	}
	resume()

	e.Control.SetRole(true, true)
	want(t, c, "-READONLY", "EVAL", writes, "0")
	want(t, c, "-READONLY", "EVAL", "return redis.pcall('put', 'k', 1)", "0")
	want(t, c, ":1", "EVAL", reads, "0")
	if err := e.Settings.Set(config.Pair{Name: "replica-serve-stale-data", Value: "no"}); err != nil {
		t.Fatal(err)
	}
	want(t, c, "-MASTERDOWN", "EVAL", reads, "0")
	want(t, c, "-ERR Can not execute the command on a stale replica", "EVAL", stale, "0")
}

func TestALibraryThatDoesNotCompileIsKeptAndNamed(t *testing.T) {
	e, connect := start(t)
	e.Keyspace.Catalog.Load(catalog.Contents{Libraries: []*catalog.Library{{Name: "bad", Code: "#!lua name=bad\n("}}})
	c := connect()
	want(t, c, "-ERR Function not found, and the library bad does not load", "FCALL", "f", "0")
	want(t, c, "$4", "FUNCTION", "LOAD", "#!lua name=good\nredis.register_function('f', function() return 1 end)")
	want(t, c, ":1", "FCALL", "f", "0")
	want(t, c, "+OK", "FUNCTION", "DELETE", "bad")
}

func TestOfRacingLibrariesOneGetsAFunctionsName(t *testing.T) {
	e, connect := start(t)
	var loads sync.WaitGroup
	for i := range 8 {
		c := connect()
		loads.Go(func() {
			c.Do("FUNCTION", "LOAD", fmt.Sprintf("#!lua name=l%d\nredis.register_function('f', function() end)", i))
		})
	}
	loads.Wait()
	if got := len(e.Keyspace.Catalog.Libraries().All); got != 1 {
		t.Errorf("%d libraries define the function", got)
	}
}

func BenchmarkEvalSHA(b *testing.B) {
	_, connect := start(b)
	const source = "if redis.call('read', KEYS[1]).ok == ARGV[1] then return redis.call('put', KEYS[1], '') end return 0"
	c, id := connect(), sha(source)
	c.Do("SCRIPT", "LOAD", source)
	for name, token := range map[string]string{"reads": "token", "writes": ""} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				c.Do("EVALSHA", id, "1", "k", token)
			}
		})
	}
}

func TestAScriptsUndoEndsAtItsLimit(t *testing.T) {
	e, connect := start(t)
	if err := e.Settings.Set(config.Pair{Name: "client-query-buffer-limit", Value: "1mb"}); err != nil {
		t.Fatal(err)
	}
	c := connect()
	const loop = "for i = 1, 2e5 do redis.call('PUT', '{k}' .. i % ARGV[1], '') end return 1"
	want(t, c, ":1", "EVAL", loop, "0", "100")
	want(t, c, "-ERR Script has written more than", "EVAL", loop, "0", "1e9")
}

func TestALoopOfWritesEndsAtItsLimit(t *testing.T) {
	e, connect := start(t)
	defer e.Log.NewReader().Close()
	if err := e.Settings.Set(config.Pair{Name: "client-query-buffer-limit", Value: "1mb"}); err != nil {
		t.Fatal(err)
	}
	c := connect()
	const loop = "for i = 1, ARGV[1] do redis.call('PUT', KEYS[1], ('x'):rep(1e5)) end return 1"
	want(t, c, "-ERR Script has written more than", "EVAL", loop, "1", "k", "100")
	if end := e.Log.End(); end < 1<<20 || end > 2<<20 {
		t.Errorf("the log holds %d bytes of the writes before the limit", end)
	}
	want(t, c, ":1", "EVAL", loop, "1", "k", "10")
}
