package engine_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"shoal/internal/commands/clustercmd"
	"shoal/internal/commands/keycmd"
	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/enginetest"
	"shoal/slots"
)

var slotOfFoo = []slots.Range{{First: 12182, Last: 12182}}

func startTarget(t *testing.T) (*engine.Engine, *enginetest.Client) {
	t.Helper()
	e := enginetest.NewEngine(t, slices.Concat(enginetest.Toys(), keycmd.Commands(), clustercmd.Commands(nil, clustercmd.Parts{}))...)
	route(e, admission.Elsewhere)
	return e, enginetest.NewClient(e)
}

func TestAnImporterLogsWhatItRunsAndADropUndoesIt(t *testing.T) {
	e, _ := startTarget(t)
	log, stream := e.Log.NewReader(), encode("PUT foo 1 5", "MULTI", "PUT {foo}a 2", "PUT {foo}b 3", "EXEC")
	if _, err := e.NewImporter(t.Context(), slotOfFoo).Apply(stream); err != nil || e.Keyspace.Counts().Keys != 3 {
		t.Fatalf("holds %+v after %v", e.Keyspace.Counts(), err)
	}
	if err := e.DropSlots(t.Context(), slotOfFoo); err != nil || e.Keyspace.Counts().Keys != 0 {
		t.Fatalf("holds %+v after %v", e.Keyspace.Counts(), err)
	}
	if got, want := drain(log), string(stream)+string(encode("CLUSTER FLUSHSLOT 12182")); got != want {
		t.Errorf("logged %q, want %q", got, want)
	}
}

func TestAnImporterRefusesWhatIsNotItsToWrite(t *testing.T) {
	for name, test := range map[string]struct {
		request string
		before  func(*engine.Engine, *enginetest.Client, context.CancelFunc)
	}{
		"another slot":  {request: "PUT bar 1"},
		"every slot":    {request: "FLUSHALL"},
		"a served slot": {"PUT foo 1", func(e *engine.Engine, _ *enginetest.Client, _ context.CancelFunc) { route(e, admission.Served) }},
		"as a replica":  {"PUT foo 1", func(e *engine.Engine, _ *enginetest.Client, _ context.CancelFunc) { e.Control.SetRole(true, false) }},
		"after a flush": {"PUT foo 1", func(_ *engine.Engine, c *enginetest.Client, _ context.CancelFunc) { c.Do("FLUSHALL") }},
		"until a pause ends": {"PUT foo 1", func(e *engine.Engine, _ *enginetest.Client, cancel context.CancelFunc) {
			e.Control.PauseWrites()
			go cancel()
		}},
	} {
		e, c := startTarget(t)
		ctx, cancel := context.WithCancel(t.Context())
		importer := e.NewImporter(ctx, slotOfFoo)
		if test.before != nil {
			test.before(e, c, cancel)
		}
		end := e.Log.End()
		if _, err := importer.Apply(encode(test.request)); err == nil || e.Log.End() != end || e.Keyspace.Counts().Keys != 0 {
			t.Errorf("%s: the importer wrote, with error %v", name, err)
		}
		cancel()
	}
}

func TestTheLogFilterKeepsItsSlotsHoweverTheLogArrives(t *testing.T) {
	e, _ := startTarget(t)
	log := encode("PUT bar 1", "PUT foo 1", "ECHO foo", "MULTI", "DEL bar", "EXEC", "MULTI", "DEL foo {foo}a", "PUT foo 2", "EXEC",
		"CLUSTER FLUSHSLOT 7", "CLUSTER FLUSHSLOT 12182")
	want := encode("PUT foo 1", "MULTI", "DEL foo {foo}a", "PUT foo 2", "EXEC", "CLUSTER FLUSHSLOT 12182")
	for _, piece := range []int{1, 7, len(log)} {
		filter := e.NewLogFilter(slotOfFoo, 0)
		var got []byte
		for done, end := 0, 0; done < len(log); {
			end = min(len(log), end+piece)
			picked, n, err := filter.Filter(got, log[done:end])
			if err != nil {
				t.Fatal(err)
			}
			got, done = picked, done+n
		}
		if string(got) != string(want) {
			t.Errorf("in pieces of %d, kept %q", piece, got)
		}
	}
	if _, _, err := e.NewLogFilter(slotOfFoo, 0).Filter(nil, encode("FLUSHALL")); !errors.Is(err, engine.ErrFlushed) {
		t.Errorf("FLUSHALL gave %v", err)
	}
}

func TestAPauseHoldsAFlushBesideAServedKey(t *testing.T) {
	e, c := startTarget(t)
	routes := &admission.Routes{Held: true}
	routes.Slots[slots.Of([]byte("bar"))].Status = admission.Served
	e.Control.SetRoutes(routes)
	play(t, c, "PUT bar 1 -> +OK", "MULTI", "PUT bar 2 -> +QUEUED", "FLUSHALL -> +QUEUED")
	done := make(chan string)
	go func() { done <- c.Do("EXEC") }()
	select {
	case reply := <-done:
		t.Fatalf("the transaction ran during the pause: %q", reply)
	case <-time.After(50 * time.Millisecond):
	}
	route(e, admission.Served)
	if reply := <-done; e.Keyspace.Flushes() != 1 {
		t.Errorf("after the pause, got %q", reply)
	}
}

// The stream may yet bring a write that gave the key a longer life.
func TestTheSweeperLeavesImportedKeys(t *testing.T) {
	e, _ := startTarget(t)
	witness := slots.Of([]byte("y")) // after the slot of foo
	if _, err := e.NewImporter(t.Context(), []slots.Range{{First: 12182, Last: witness}}).Apply(encode("PUT foo 1 5", "PUT y 1 5")); err != nil {
		t.Fatal(err)
	}
	routes := *e.Control.State().Routes
	routes.Slots[witness].Status = admission.Served
	e.Control.SetRoutes(&routes)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var sweeper sync.WaitGroup
	sweeper.Go(func() { e.Sweep(ctx) })
	for e.Keyspace.Occupied(witness) && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	cancel()
	if sweeper.Wait(); e.Keyspace.Occupied(witness) || !e.Keyspace.Occupied(12182) {
		t.Errorf("%+v is left, want foo alone", e.Keyspace.Counts())
	}
}
