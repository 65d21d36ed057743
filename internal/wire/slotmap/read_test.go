package slotmap

import (
	"errors"
	"testing"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
)

func parseShard(role string, bounds ...any) (*Map, error) {
	shard := []any{"slots", bounds, "nodes", []any{[]any{"port", int64(7000), "role", role}}}
	return ParseShards(remote.ReplyOf(redis.NewCmdResult([]any{shard}, nil)), &redis.Options{Addr: "seed:1"})
}

func TestAShardOwnsOnlyItsRanges(t *testing.T) {
	m, err := parseShard("master", int64(1), int64(2), int64(16383), int64(16383))
	if err != nil {
		t.Fatal(err)
	}
	if got := [...]string{m.Master(0), m.Master(2), m.Master(3), m.Master(16383)}; got != [...]string{"", "seed:7000", "", "seed:7000"} {
		t.Errorf("the masters are %q", got)
	}
}

func TestAMalformedMapIsRefused(t *testing.T) {
	refused := func(_ *Map, err error) bool { return errors.Is(err, errMalformed) }
	for fault, isRefused := range map[string]bool{
		"no list":             refused(ParseShards(remote.ReplyOf(redis.NewCmdResult("OK", nil)), nil)),
		"no master":           refused(parseShard("replica", int64(0), int64(1))),
		"half a range":        refused(parseShard("master", int64(0))),
		"a start in text":     refused(parseShard("master", "5", int64(9))),
		"an end in text":      refused(parseShard("master", int64(0), "9")),
		"a negative slot":     refused(parseShard("master", int64(-1), int64(9))),
		"a slot past the end": refused(parseShard("master", int64(0), int64(16384))),
		"a backward range":    refused(parseShard("master", int64(9), int64(5))),
	} {
		if !isRefused {
			t.Errorf("a map with %s was taken", fault)
		}
	}
}

func TestAnEndpointIsSpeltOneWay(t *testing.T) {
	for endpoint, want := range map[string]string{
		"10.0.0.1:7000": "10.0.0.1:7000", "::1:7000": "[::1]:7000", "[::1]:7000": "[::1]:7000", ":7000": "seed:7000", "?:7000": "seed:7000",
	} {
		if got := Address(endpoint, "seed:1"); got != want {
			t.Errorf("%s is spelt %s, want %s", endpoint, got, want)
		}
	}
}
