package remote

import (
	"cmp"
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/database"
)

// Cut has the length and the checksum of a whole name of which TOPKEYS gave only the
// beginning. It is zero for any other.
type Cut struct{ Length, CRC32 int64 }

func (r Reply) cut() Cut { return Cut{r.Field("key-length").Int(), r.Field("key-crc32").Int()} }

// Rest words what is left out after so many bytes.
func (c Cut) Rest(shown int) string {
	if c.Length == 0 {
		return ""
	}
	return fmt.Sprintf("... (%d more bytes, CRC-32 %08x)", c.Length-int64(shown), c.CRC32)
}

// HotKey is an entry of TOPKEYS HOT.
type HotKey struct {
	Key             string
	Cut             Cut
	DB              database.ID
	Slot            int
	PerSecond       float64
	WritesPerSecond float64
	BytesPerSecond  float64
	// Share is its part of the node's accesses to keys, from 0 to 1.
	Share float64
}

// BigKey is an entry of TOPKEYS MEMORY or LENGTH.
type BigKey struct {
	Key    string
	Cut    Cut
	DB     database.ID
	Slot   int
	Type   string
	Bytes  int64
	Length int64
}

// HotKeys returns up to n of a node's hottest keys.
func HotKeys(ctx context.Context, client *redis.Client, n int) ([]HotKey, error) {
	cmd := client.Do(ctx, "TOPKEYS", "HOT", "COUNT", n)
	if !ReplyOf(cmd).IsList() {
		return nil, cmp.Or(cmd.Err(), noKeys("HOT"))
	}
	return ReplyOf(cmd).HotKeys(), nil
}

// BigKeys returns up to n of a node's biggest keys at its last scan, by "MEMORY" or by "LENGTH".
func BigKeys(ctx context.Context, client *redis.Client, by string, n int) ([]BigKey, error) {
	cmd := client.Do(ctx, "TOPKEYS", by, "COUNT", n)
	if !ReplyOf(cmd).Field("keys").IsList() {
		return nil, cmp.Or(cmd.Err(), noKeys(by))
	}
	return ReplyOf(cmd).BigKeys(), nil
}

func noKeys(by string) error { return fmt.Errorf("the reply to TOPKEYS %s has no keys", by) }

// HotKeys reads the reply to TOPKEYS HOT.
func (r Reply) HotKeys() []HotKey {
	keys := []HotKey{}
	for _, e := range r.List() {
		keys = append(keys, HotKey{
			Key: e.Field("key").Text(), Cut: e.cut(), DB: database.ID(e.Field("db").Int()), Slot: int(e.Field("slot").Int()), Share: e.Field("share").Float(),
			PerSecond: e.Field("ops-per-sec").Float(), WritesPerSecond: e.Field("writes-per-sec").Float(), BytesPerSecond: e.Field("bytes-per-sec").Float(),
		})
	}
	return keys
}

// BigKeys reads the reply to TOPKEYS MEMORY or LENGTH.
func (r Reply) BigKeys() []BigKey {
	keys := []BigKey{}
	for _, e := range r.Field("keys").List() {
		keys = append(keys, BigKey{
			Key: e.Field("key").Text(), Cut: e.cut(), DB: database.ID(e.Field("db").Int()), Slot: int(e.Field("slot").Int()), Type: e.Field("type").Text(),
			Bytes: e.Field("bytes").Int(), Length: e.Field("length").Int(),
		})
	}
	return keys
}
