package command_test

import (
	"testing"

	"shoal/internal/command/commandtest"
	"shoal/internal/command/keycmd"
)

func TestLookingAtAKeyCountsAsAHitOrAMiss(t *testing.T) {
	e := commandtest.NewEngine(t, append(commandtest.Toys(), keycmd.Commands(keycmd.Encodings{})...)...)
	play(t, commandtest.NewClient(e), "PUT a 1", "EXPIRE a 100 -> :1", "PERSIST a -> :1", "EXPIRE b 100 -> :0",
		"TYPE a", "TYPE b", "EXISTS a a b", "TTL a", "PTTL b", "EXPIRETIME a")
	if hits, misses := e.Stats.Hits.Load(), e.Stats.Misses.Load(); hits != 5 || misses != 3 {
		t.Fatalf("got %d hits and %d misses, want 5 and 3", hits, misses)
	}
}
