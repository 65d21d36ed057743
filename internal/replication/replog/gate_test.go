package replog

import (
	"errors"
	"testing"
)

func TestRepliesWaitForTheSlowestHold(t *testing.T) {
	var g Gate
	ticket, rings := Ticket{After: 10}, 0
	expect := func(want Verdict) {
		t.Helper()
		if got := g.Check(ticket); got != want {
			t.Fatalf("verdict %d, want %d", got, want)
		}
	}
	expect(Passed)
	file, replica := g.Hold(0), g.Hold(0)
	g.Bell(func() { rings++ }).Arm()
	file.Advance(10)
	replica.Advance(9)
	expect(Held)
	replica.Release()
	expect(Passed)
	if rings != 1 {
		t.Errorf("a bell that was armed once rang %d times", rings)
	}
}

func TestAbandonDoomsOnlyWhatWasHeld(t *testing.T) {
	var g Gate
	replica := g.Hold(5)
	released, held := Ticket{g.Era(), 5}, Ticket{g.Era(), 6}
	result := make(chan error)
	go func() { result <- g.Wait(t.Context(), held) }()
	g.Abandon()
	replica.Release()
	if err := <-result; !errors.Is(err, ErrAbandoned) {
		t.Errorf("the held reply got %v", err)
	}
	if g.Check(released) != Passed || g.Check(Ticket{g.Era(), 6}) != Passed {
		t.Error("a released or later reply did not pass")
	}
}
