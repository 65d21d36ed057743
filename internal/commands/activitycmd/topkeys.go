package activitycmd

import (
	"fmt"
	"math"
	"time"

	"shoal/internal/data"
	"shoal/internal/engine"
	"shoal/internal/observe/activity"
	"shoal/internal/observe/bigkeys"
)

func (f Family) topKeysCommand() *engine.Spec {
	const own = "Only in Shoal: see [troubleshooting](troubleshooting.md)."
	tips := []string{varies}
	return &engine.Spec{
		Name: "TOPKEYS", Arity: -2, Group: engine.Server, Summary: "Ranks the node's keys.",
		Subcommands: []*engine.Spec{{
			Name: "HOT", Arity: -2, Flags: admin, Tips: tips, Difference: own, Run: f.hotKeys,
			Summary: "Returns the keys that clients have used most in the last seconds.",
		}, {
			Name: "MEMORY", Arity: -2, Flags: admin, Tips: tips, Difference: own,
			Summary: "Returns the keys that took the most memory at the last scan.",
			Run: func(c *engine.Call) error {
				report := f.BigKeys.Latest()
				return bigKeys(c, report, report.ByMemory)
			},
		}, {
			Name: "LENGTH", Arity: -2, Flags: admin, Tips: tips, Difference: own,
			Summary: "Returns the collections that had the most elements at the last scan.",
			Run: func(c *engine.Call) error {
				report := f.BigKeys.Latest()
				return bigKeys(c, report, report.ByLength)
			},
		}, {
			// It waits for each slot in turn, and so must hold none.
			Name: "SCAN", Arity: 2, Flags: admin | engine.OffLoop | engine.NoMulti | engine.NoScript | engine.SkipSlowlog, Difference: own,
			Summary: "Measures every key anew, and replies when that is done.",
			Run: func(c *engine.Call) error {
				return c.OKUnless(f.BigKeys.Scan(c.Context()))
			},
		}},
	}
}

// count reads the COUNT option.
func count(c *engine.Call) (int, error) {
	if len(c.Args) == 2 {
		return 10, nil
	}
	if len(c.Args) != 4 || !c.Is(2, "COUNT") {
		return 0, engine.ErrSyntax
	}
	n, err := c.Int(3)
	if err != nil || n < 1 || n > bigkeys.Most {
		return 0, fmt.Errorf("COUNT must be between 1 and %d", bigkeys.Most)
	}
	return int(n), nil
}

// beginKey opens the map of a key that has so many fields, and two more if its name is cut.
func beginKey(c *engine.Call, fields int, cut activity.Cut) {
	if cut.Length == 0 {
		c.Reply.Map(fields)
		return
	}
	c.Reply.Map(fields + 2)
	c.Reply.Field("key-length").Int(int64(cut.Length))
	c.Reply.Field("key-crc32").Int(int64(cut.CRC32))
}

func (f Family) hotKeys(c *engine.Call) error {
	n, err := count(c)
	if err != nil {
		return err
	}
	rounded := func(name string, f float64) {
		c.Reply.BulkString(name)
		c.Reply.Double(math.Round(f*1e4) / 1e4)
	}
	keys := f.Activity.Hot.Top(n, time.Now())
	c.Reply.Array(len(keys))
	for _, key := range keys {
		beginKey(c, 7, key.Cut)
		c.Reply.Field("key").BulkString(key.Key)
		c.Reply.Field("slot").Int(int64(key.Slot))
		rounded("ops-per-sec", key.PerSecond)
		rounded("writes-per-sec", key.WritesPerSecond)
		rounded("bytes-per-sec", key.BytesPerSecond)
		rounded("share", key.Share)
		c.Reply.Field("db").Int(int64(key.DB))
	}
	return nil
}

func bigKeys(c *engine.Call, report bigkeys.Report, keys []bigkeys.Key) error {
	n, err := count(c)
	if err != nil {
		return err
	}
	keys = keys[:min(n, len(keys))]
	c.Reply.Map(3)
	c.Reply.Field("scanned-at").Int(max(0, report.At.UnixMilli()))
	c.Reply.Field("scanned-keys").Int(report.Scanned)
	c.Reply.Field("keys").Array(len(keys))
	for _, key := range keys {
		beginKey(c, 6, key.Cut)
		c.Reply.Field("key").BulkString(key.Name)
		c.Reply.Field("slot").Int(int64(key.Slot))
		c.Reply.Field("type").BulkString(data.Of(key.Type).Name)
		c.Reply.Field("bytes").Int(int64(key.Bytes))
		c.Reply.Field("length").Int(int64(key.Length))
		c.Reply.Field("db").Int(int64(key.DB))
	}
	return nil
}
