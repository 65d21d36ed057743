package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/engine/tracking"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

func TestAScriptThatTakesItsSlotByAChannelWaitsForTheLease(t *testing.T) {
	n := &nester{t: t}
	n.Engine = enginetest.NewEngine(t, append(enginetest.Toys(),
		&engine.Spec{Name: "RUN", Arity: -2, Flags: engine.Script | engine.MayWrite, Run: func(c *engine.Call) error { return n.run(c, c.Args[1:]) }},
		&engine.Spec{
			Name: "SAY", Arity: 2, Flags: engine.PubSub | engine.MayWrite, Run: func(*engine.Call) error { return nil },
			Slot: func(args [][]byte) (slots.Slot, bool) { return slots.Of(args[1]), true },
		},
	)...)
	n.serveAllBut("other")
	n.Control.SetLease(time.Now().Add(-time.Second))
	script, transaction := n.client(), n.client()
	play(t, transaction, "MULTI", "SAY k", "RUN READ,k")
	replies := []func() string{park(t, script, "RUN SAY,k READ,k"), park(t, transaction, "EXEC")}
	n.Control.WaiveLease()
	for _, reply := range replies {
		if got := reply(); !strings.HasSuffix(got, "+\r\n") {
			t.Errorf("got %q", got)
		}
	}
}

func TestALongScriptDelaysNoInvalidationOfAnEarlierOne(t *testing.T) {
	n := startNester(t)
	var heard []string
	n.Tracking.Set(n.Tracking.NewTracker(), &tracking.Options{
		Mode: tracking.Broadcast, Prefixes: []string{""}, Invalidate: func(keys []string) { heard = append(heard, keys...) },
	})
	w := n.NewWorker()
	round := []engine.Request{{Args: [][]byte{[]byte("RUN"), []byte("PUT,k,1")}}, {Args: [][]byte{[]byte("RUN"), []byte("HOLD")}}}
	w.Begin()
	w.Prepare(round)
	w.Run(n.client().Session, &round[0], new(resp.Writer))
	long := w.Run(n.client().Session, &round[1], new(resp.Writer))
	if w.Finish(); !slices.Equal(heard, []string{"k"}) {
		t.Errorf("by the end of the round, the follower has heard of %q", heard)
	}
	close(n.release)
	long.Run()
}
