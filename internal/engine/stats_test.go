package engine_test

import (
	"testing"

	"shoal/internal/commands/keycmd"
	"shoal/internal/engine/enginetest"
)

func TestLookingAtAKeyCountsAsAHitOrAMiss(t *testing.T) {
	e := enginetest.NewEngine(t, append(enginetest.Toys(), keycmd.Commands()...)...)
	play(t, enginetest.NewClient(e), "PUT a 1", "EXPIRE a 100 -> :1", "PERSIST a -> :1", "EXPIRE b 100 -> :0",
		"TYPE a", "TYPE b", "EXISTS a a b", "TTL a", "PTTL b", "EXPIRETIME a")
	if hits, misses := e.Stats.Hits.Load(), e.Stats.Misses.Load(); hits != 5 || misses != 3 {
		t.Fatalf("got %d hits and %d misses, want 5 and 3", hits, misses)
	}
}
