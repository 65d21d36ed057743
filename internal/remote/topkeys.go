package remote

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// HotKey is an entry of TOPKEYS HOT.
type HotKey struct {
	Key             string  `redis:"key"`
	Slot            int     `redis:"slot"`
	PerSecond       float64 `redis:"ops-per-sec"`
	WritesPerSecond float64 `redis:"writes-per-sec"`
	BytesPerSecond  float64 `redis:"bytes-per-sec"`
	// Share is its part of the node's accesses to keys, from 0 to 1.
	Share float64 `redis:"share"`
}

// BigKey is an entry of TOPKEYS MEMORY or LENGTH.
type BigKey struct {
	Key    string `redis:"key"`
	Slot   int    `redis:"slot"`
	Type   string `redis:"type"`
	Bytes  int64  `redis:"bytes"`
	Length int64  `redis:"length"`
}

// HotKeys returns up to n of a node's hottest keys. The client must speak RESP2.
func HotKeys(ctx context.Context, client *redis.Client, n int) ([]HotKey, error) {
	entries, err := client.Do(ctx, "TOPKEYS", "HOT", "COUNT", n).Slice()
	if err != nil {
		return nil, err
	}
	return scanEach[HotKey](ctx, entries)
}

// BigKeys returns up to n of a node's biggest keys at its last scan, by "MEMORY" or
// by "LENGTH". The client must speak RESP2.
func BigKeys(ctx context.Context, client *redis.Client, by string, n int) ([]BigKey, error) {
	fields, err := client.Do(ctx, "TOPKEYS", by, "COUNT", n).Slice()
	if err != nil {
		return nil, err
	}
	for i := 1; i < len(fields); i += 2 {
		if entries, ok := fields[i].([]any); ok && fields[i-1] == "keys" {
			return scanEach[BigKey](ctx, entries)
		}
	}
	return nil, fmt.Errorf("the reply to TOPKEYS %s has no keys", by)
}

// scanEach reads flat maps into structs.
func scanEach[T any](ctx context.Context, entries []any) ([]T, error) {
	all := make([]T, len(entries))
	for i, entry := range entries {
		fields, _ := entry.([]any)
		texts := map[string]string{}
		for j := 1; j < len(fields); j += 2 {
			texts[fmt.Sprint(fields[j-1])] = fmt.Sprint(fields[j])
		}
		reply := redis.NewMapStringStringCmd(ctx)
		reply.SetVal(texts)
		if err := reply.Scan(&all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}
