package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"shoal/internal/commands/stringcmd"
	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

// pipeline runs requests as one batch of a loop, and returns their ticket. It calls after behind each.
func pipeline(w *engine.Worker, c *engine.Session, requests []string, after func()) replog.Ticket {
	batch := make([]engine.Request, len(requests))
	for i, request := range requests {
		batch[i].Raw = encode(request)
		batch[i].Args, _, _ = (&resp.Parser{MaxBulk: 1 << 20}).Parse(batch[i].Raw, nil)
	}
	w.Begin()
	defer w.Finish()
	w.Prepare(batch)
	for i := range batch {
		if task := w.Run(c, &batch[i], new(resp.Writer)); task != nil {
			task.Run()
		}
		after()
	}
	return w.Ticket(c)
}

func TestASlotIsFreeOnlyOnceItsWriteIsLogged(t *testing.T) {
	e := enginetest.NewEngine(t, stringcmd.Commands()...)
	reader, other := e.Log.NewReader(), e.Keyspace.NewTx()
	defer reader.Close()
	requests := []string{"SET a 1", "GET b", "SET b 2", "SET a 3", "MSET c 4", "SET d " + strings.Repeat("x", 1000), "INCR e"}
	for i := range 20 {
		requests = append(requests, fmt.Sprint("SET key", i, " 5"))
	}
	var ran, grouped int
	var want string
	c := enginetest.NewClient(e).Session
	ticket := pipeline(e.NewWorker(), c, requests, func() {
		request := requests[ran]
		if ran++; strings.HasPrefix(request, "GET") {
			return
		}
		want += string(encode(request))
		free := other.LockIfFree(e.Keyspace.Locate(0, []byte(strings.Fields(request)[1])).Slot)
		if logged := e.Log.End() == replog.Position(len(want)); free != logged || free && other.Written() != e.Log.End() {
			t.Errorf("after %.20s: its slot is free: %v, and it is logged: %v", request, free, logged)
		}
		if other.Unlock(); !free {
			grouped++
		}
	})
	if got := drain(reader); got != want || ticket.After != e.Log.End() || c.LastWrite != e.Log.End() || grouped == 0 {
		t.Errorf("with %d writes grouped, a ticket for %d and a last write at %d, the log is %q, want %q", grouped, ticket.After, c.LastWrite, got, want)
	}
}

func TestTheLogOfPipelinesOnSeveralLoopsGivesTheSameKeys(t *testing.T) {
	e := enginetest.NewEngine(t, stringcmd.Commands()...)
	reader := e.Log.NewReader()
	defer reader.Close()
	const keys = 12
	var loops sync.WaitGroup
	for loop := range 3 {
		loops.Go(func() {
			w, c, random := e.NewWorker(), enginetest.NewClient(e).Session, rand.New(rand.NewPCG(1, uint64(loop)))
			for range 100 {
				var requests []string
				for range 16 {
					requests = append(requests, fmt.Sprint("APPEND ", random.IntN(keys), " ", loop))
				}
				pipeline(w, c, requests, func() {})
			}
		})
	}
	loops.Wait()
	original, copied := enginetest.NewClient(e), enginetest.NewClient(enginetest.NewEngine(t, stringcmd.Commands()...))
	for log := resp.Frames(drain(reader)); len(log) > 0; {
		_, args := log.Next().Members()
		copied.Do(string(args.Next().Text()), string(args.Next().Text()), string(args.Next().Text()))
	}
	for key := range keys {
		if got, want := copied.Do("GET", fmt.Sprint(key)), original.Do("GET", fmt.Sprint(key)); got != want {
			t.Errorf("the log makes key %d %q, and it is %q", key, got, want)
		}
	}
}
