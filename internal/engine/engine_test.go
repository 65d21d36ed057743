package engine_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/enginetest"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

func start(t *testing.T) (*engine.Engine, *enginetest.Client) {
	t.Helper()
	e := enginetest.NewEngine(t, enginetest.Toys()...)
	return e, enginetest.NewClient(e)
}

// play runs lines of "request -> start of the reply".
func play(t *testing.T, c *enginetest.Client, lines ...string) {
	t.Helper()
	for _, line := range lines {
		request, want, _ := strings.Cut(line, " -> ")
		if got := c.Do(strings.Fields(request)...); !strings.HasPrefix(got, want) {
			t.Fatalf("%s: got %q, want %q", request, got, want)
		}
	}
}

// park starts a command that must wait, and returns a function that awaits its reply.
func park(t *testing.T, c *enginetest.Client, request string) func() string {
	t.Helper()
	reply, task := c.Start(strings.Fields(request)...)
	if task == nil {
		t.Fatalf("%s did not wait, and gave %q", request, reply)
	}
	var running sync.WaitGroup
	running.Go(func() { task.Run() })
	return func() string {
		running.Wait()
		return string(task.Reply.Buf)
	}
}

func encode(commands ...string) (log []byte) {
	for _, c := range commands {
		log = resp.AppendCommand(log, strings.Fields(c)...)
	}
	return log
}

func drain(r *replog.Reader) (log string) {
	for p := r.Peek(); len(p) > 0; p = r.Peek() {
		log += string(p)
		r.Advance(len(p))
	}
	return log
}

func route(e *engine.Engine, status admission.Status) {
	routes := &admission.Routes{Endpoints: []string{"peer:1"}}
	for i := range routes.Slots {
		routes.Slots[i].Status = status
	}
	e.Control.SetRoutes(routes)
}

func TestRouting(t *testing.T) {
	e, c := start(t)
	route(e, admission.Served)
	play(t, c, "PUT foo 1 -> +OK", "READ foo bar -> -CROSSSLOT", "READ foo {foo}x -> +1")
	route(e, admission.Migrating)
	play(t, c, "READ foo -> +1", "READ {foo}x -> -ASK 12182 peer:1", "READ foo {foo}x -> -TRYAGAIN")
	route(e, admission.Importing)
	c.Do("ASKING")
	play(t, c, "READ foo -> +1", "READ foo -> -MOVED 12182 peer:1")
	c.Do("ASKING")
	play(t, c, "MULTI", "READ foo -> +QUEUED", "READ foo -> +QUEUED", "EXEC -> *2", "READ foo -> -MOVED")
	route(e, admission.Replicated)
	c.ReadOnly = true
	play(t, c, "READ foo -> +1", "PUT foo 2 -> -MOVED")
	route(e, admission.Unassigned)
	play(t, c, "READ foo -> -CLUSTERDOWN Hash slot not served", "ECHO a -> $1")

	route(e, admission.Served)
	play(t, c, "MULTI", "PUT foo 3", "PUT bar 3", "EXEC -> -CROSSSLOT", "MULTI", "PUT foo 3")
	route(e, admission.Elsewhere)
	play(t, c, "EXEC -> -MOVED", "EXEC -> -ERR EXEC without MULTI")
}

func TestRefusals(t *testing.T) {
	e, c := start(t)
	play(t, c, "MULTI", "PUT a 1")
	e.Control.RefuseWrites(admission.AppendFailed, "MISCONF full")
	play(t, c, "EXEC -> -EXECABORT Transaction discarded because of: MISCONF full", "PUT a 1 -> -MISCONF", "READ a -> +\r")
	e.Control.SetRole(true, false)
	play(t, c, "PUT a 1 -> -READONLY")
	e.Control.SetLoading(true)
	play(t, c, "READ a -> -LOADING", "ECHO a -> $1")
	route(e, admission.Held)
	play(t, c, "PUT a 1 -> -LOADING")
}

func TestCommandsWaitForRoutesLeaseLocksAndPauses(t *testing.T) {
	for name, hinder := range map[string]func(*engine.Engine) (lift func()){
		"held slot": func(e *engine.Engine) func() {
			route(e, admission.Held)
			return func() { route(e, admission.Served) }
		},
		"lease": func(e *engine.Engine) func() {
			e.Control.SetLease(time.Time{})
			return func() { e.Control.SetLease(time.Now().Add(time.Hour)) }
		},
		"pause": func(e *engine.Engine) func() { return e.Control.PauseWrites() },
		"lock": func(e *engine.Engine) func() {
			tx := e.Keyspace.NewTx()
			tx.Lock(slots.Of([]byte("a")))
			return tx.Unlock
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, c := start(t)
			lift := hinder(e)
			play(t, c, "ECHO a -> $1")
			reply := park(t, c, "PUT a 1")
			if e.Keyspace.Counts().Keys != 0 {
				t.Error("the write ran early")
			}
			if lift(); reply() != "+OK\r\n" {
				t.Errorf("got %q", reply())
			}
		})
	}
}

func TestLogHoldsEffectsAndRepliesDependOnThem(t *testing.T) {
	e, c := start(t)
	log := e.Log.NewReader()
	play(t, c, "PUT old 1 5", "READ missing", "PUT a 1 x -> -ERR", "READ old -> +\r", "MULTI", "PUT a 1", "READ a", "PUT b 2", "EXEC")
	if got, want := drain(log), string(encode("PUT old 1 5", "DEL old", "MULTI", "PUT a 1", "PUT b 2", "EXEC")); got != want {
		t.Errorf("the log holds %q, want %q", got, want)
	}
	reader := enginetest.NewClient(e)
	if play(t, reader, "READ untouched", "ECHO a"); reader.Ticket().After != 0 {
		t.Error("a reply that saw no write waits at the gate")
	}
	if play(t, reader, "READ b"); reader.Ticket().After != e.Log.End() {
		t.Error("a reply that saw a write does not wait for it")
	}
}

func TestSweepDeletesThroughTheLog(t *testing.T) {
	e, c := start(t)
	log := e.Log.NewReader()
	play(t, c, "PUT old 1 5", "PUT lasting 1")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	defer e.Log.AddSink(func() {
		if e.Keyspace.Counts().Keys == 1 {
			cancel()
		}
	})()
	e.Sweep(ctx)
	if got := drain(log); !strings.HasSuffix(got, string(encode("DEL old"))) {
		t.Errorf("the log holds %q", got)
	}
}

func TestWaitersAreServedInOrderBeforeTheWritersNextCommand(t *testing.T) {
	e, c := start(t)
	var clients []*enginetest.Client
	var tasks []*engine.Task
	for i := range 5 {
		clients = append(clients, enginetest.NewClient(e))
		_, task := clients[i].Start("TAKE", "q", "0")
		tasks = append(tasks, task)
	}
	clients[1].Unblock(engine.Error("UNBLOCKED by the test"))
	play(t, c, "PUT q abc", "READ q -> +\r", "TAKE q 1 -> *-1", "MULTI", "TAKE q 0", "EXEC -> *1\r\n*-1")
	for i, want := range []string{"+a", "-UNBLOCKED", "+b", "+c", "-MOVED"} {
		if want == "-MOVED" {
			route(e, admission.Elsewhere)
		}
		if tasks[i].Run(); !strings.HasPrefix(string(tasks[i].Reply.Buf), want) {
			t.Errorf("waiter %d got %q, want %q", i, tasks[i].Reply.Buf, want)
		}
	}
	if n := e.Clients.Blocked(); n != 0 {
		t.Errorf("%d clients are still queued", n)
	}
}

func TestAWaiterWhoseOtherSlotIsInUseKeepsItsTurn(t *testing.T) {
	for leaves, want := range map[bool]string{false: "+a\r\n+b\r\n", true: "+a\r\n"} {
		toys := enginetest.Toys()
		withOtherKey := *toys[len(toys)-1]
		withOtherKey.Name, withOtherKey.Arity = "TAKE-FOR", 4
		withOtherKey.Keys = []engine.KeySpec{{Access: engine.RW, Index: 1}, {Access: engine.RW, Index: 3}}
		e := enginetest.NewEngine(t, append(toys, &withOtherKey)...)
		_, first := enginetest.NewClient(e).Start("TAKE-FOR", "q", "0", "other")
		_, second := enginetest.NewClient(e).Start("TAKE", "q", "0")
		tx := e.Keyspace.NewTx()
		tx.Lock(slots.Of([]byte("other")))
		play(t, enginetest.NewClient(e), "PUT q ab", "READ q -> +ab")
		if tx.Unlock(); leaves {
			first.Cancel()
		}
		if first.Run(); !second.Done() {
			t.Fatalf("the second was not served after the first (which leaves: %t)", leaves)
		}
		if got := string(first.Reply.Buf) + string(second.Reply.Buf); got != want {
			t.Errorf("they got %q, want %q", got, want)
		}
	}
}

func TestReplayRelaysWholeUnitsHoweverTheyArrive(t *testing.T) {
	stream := encode("SELECT 0", "PUT a 1 5", "PING", "MULTI", "TAKE a 0", "PUT b 2", "EXEC", "REPLCONF GETACK *", "PUT c 3")
	for _, piece := range []int{1, 7, len(stream)} {
		e, c := start(t)
		log, replayer := e.Log.NewReader(), e.NewReplayer(true)
		for done, end := 0, 0; done < len(stream); {
			end = min(len(stream), end+piece)
			n, err := replayer.Apply(stream[done:end])
			if err != nil {
				t.Fatal(err)
			}
			done += n
		}
		if got := drain(log); got != string(stream) || e.Keyspace.Counts().Keys != 2 {
			t.Errorf("in pieces of %d, relayed %q and holds %+v", piece, got, e.Keyspace.Counts())
		}
		play(t, c, "READ b c -> +23")
	}
}

func TestReplayNamesWhatItCannotRun(t *testing.T) {
	e, _ := start(t)
	good := encode("PUT a 1")
	for bad, want := range map[string]string{"SELECT 99999": "99999", "JSON.SET a": "JSON.SET", "PUT a 1 x": "not an integer"} {
		n, err := e.NewReplayer(false).Apply(append(good, encode(bad)...))
		if n != len(good) || err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, engine.ErrDiverged) != (bad == "PUT a 1 x") {
			t.Errorf("%s: stopped at %d with %v", bad, n, err)
		}
	}
}
