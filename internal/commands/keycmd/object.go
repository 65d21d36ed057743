package keycmd

import (
	"time"

	"shoal/internal/data"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

const switching engine.Error = "Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

func objectCommands() []*engine.Spec {
	key := []engine.KeySpec{engine.Key(2, engine.RO)}
	inspect := func(name, summary, difference string, run func(*engine.Call, value.Value) error) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: 3, Flags: engine.ReadOnly, Keys: key, Categories: engine.KeyspaceCategory, Tips: []string{varies},
			Summary: summary, Difference: difference,
			Run: func(c *engine.Call) error {
				if v, found := c.Keys.Peek(c.Args[2]); found {
					return run(c, v)
				}
				c.Reply.Null()
				return nil
			},
		}
	}
	return []*engine.Spec{{
		Name: "OBJECT", Arity: -2, Group: engine.Generic, Summary: "Inspects a key.",
		Subcommands: []*engine.Spec{
			inspect("ENCODING", "Returns Redis's name for the way that a value is stored.",
				"A string's depends only on its content.", func(c *engine.Call, v value.Value) error {
					c.Reply.BulkString(data.Of(v.Type).Encoding(v))
					return nil
				}),
			inspect("REFCOUNT", "Counts the keys that share a value.", "Keys share no values, so it is 1.", func(c *engine.Call, _ value.Value) error {
				c.Reply.Int(1)
				return nil
			}),
			inspect("IDLETIME", "Returns the seconds since a key's last access.", "", func(c *engine.Call, _ value.Value) error {
				if c.Settings.MaxMemoryPolicy.LFU() {
					return "ERR An LFU maxmemory policy is selected, idle time not tracked. " + switching
				}
				idle, _ := c.Keys.Idle(c.Args[2])
				c.Reply.Int(int64(idle / time.Second))
				return nil
			}),
			inspect("FREQ", "Returns a key's count of accesses, under an LFU policy.", "", func(c *engine.Call, _ value.Value) error {
				if !c.Settings.MaxMemoryPolicy.LFU() {
					return "ERR An LFU maxmemory policy is not selected, access frequency not tracked. " + switching
				}
				c.Reply.Int(int64(c.Keys.Frequency(c.Args[2])))
				return nil
			}),
		},
	}, {
		Name: "MEMORY", Arity: -2, Group: engine.Server, Summary: "Inspects the use of memory.",
		Subcommands: []*engine.Spec{{
			Name: "USAGE", Arity: -3, Flags: engine.ReadOnly, Keys: key, SkipsValues: engine.Always,
			Summary:    "Returns the bytes that a key and its value take.",
			Difference: "Sizes are kept as values change, so `SAMPLES` has no effect.",
			Run:        memoryUsage,
		}},
	}}
}

func memoryUsage(c *engine.Call) error {
	for i := 3; i < len(c.Args); i += 2 {
		if !c.Is(i, "SAMPLES") || i+1 == len(c.Args) {
			return engine.ErrSyntax
		}
		if samples, err := c.Int(i + 1); err != nil {
			return err
		} else if samples < 0 {
			return engine.ErrSyntax
		}
	}
	if size, found := c.Keys.Usage(c.Args[2]); found {
		c.Reply.Count(size)
	} else {
		c.Reply.Null()
	}
	return nil
}
