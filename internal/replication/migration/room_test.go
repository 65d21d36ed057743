package migration

import (
	"fmt"
	"strings"
	"testing"

	"shoal/internal/config"
)

func TestATargetWithoutRoomRefusesBeforeItTakesAnything(t *testing.T) {
	source, target := newNode(t), newNode(t)
	for i := range 1000 {
		source.do(fmt.Sprintf("SET {b}%d %s", i, strings.Repeat("x", 1000)))
	}
	target.do("SET {a}own 1")
	leave := func(room int64) {
		limit := config.Pair{Name: "maxmemory", Value: fmt.Sprint(target.Keyspace.Used() + room)}
		if err := target.Settings.Set(limit, config.Pair{Name: "maxmemory-policy", Value: "allkeys-lru"}); err != nil {
			t.Fatal(err)
		}
	}
	leave(900_000)
	transfer, outcome := start(source, target, ample)
	wantError(t, outcome(), "leaves room for")
	if transfer.Close(); target.Keyspace.Counts().Keys != 1 {
		t.Fatalf("the target holds %+v", target.Keyspace.Counts())
	}
	leave(1_200_000)
	transfer, outcome = start(source, target, ample)
	if finish(t, transfer, outcome); target.Keyspace.Counts().Keys != 1001 || target.promised.bytes != 0 {
		t.Fatalf("the target holds %+v, and has promised %d bytes", target.Keyspace.Counts(), target.promised.bytes)
	}
}
