package command_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"shoal/internal/command"
	"shoal/internal/command/commandtest"
	"shoal/internal/resp"
	"shoal/internal/tracking"
	"shoal/slots"
)

func TestAScriptThatTakesItsSlotByAChannelWaitsForTheLease(t *testing.T) {
	n := &nester{t: t}
	n.Engine = commandtest.NewEngine(t, append(commandtest.Toys(),
		&command.Spec{Name: "RUN", Arity: -2, Flags: command.Nests | command.MayWrite, Run: func(c *command.Call) error { return n.run(c, c.Args[1:]) }},
		&command.Spec{
			Name: "SAY", Arity: 2, Flags: command.PubSub | command.MayWrite, Run: func(*command.Call) error { return nil },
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
	n.Clients.Tracking.Set(n.Clients.Tracking.NewTracker(), &tracking.Options{
		Mode: tracking.Broadcast, Prefixes: []string{""}, Invalidate: func(keys []string) { heard = append(heard, keys...) },
	})
	w := n.NewWorker()
	round := []command.Request{{Args: [][]byte{[]byte("RUN"), []byte("PUT,k,1")}}, {Args: [][]byte{[]byte("RUN"), []byte("HOLD")}}}
	w.Begin()
	w.Prepare(round)
	w.Run(n.client().Client, &round[0], new(resp.Writer))
	long := w.Run(n.client().Client, &round[1], new(resp.Writer))
	if w.Finish(); !slices.Equal(heard, []string{"k"}) {
		t.Errorf("by the end of the round, the follower has heard of %q", heard)
	}
	close(n.release)
	long.Run()
}
