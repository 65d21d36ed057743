package keycmd

import (
	"fmt"
	"strings"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/commands/members"
	"shoal/internal/data"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

// Tips for clients.
const (
	allShards = "request_policy:all_shards"
	special   = "response_policy:special"
	varies    = "nondeterministic_output"
)

func keyspaceCommands() []*engine.Spec {
	const roaming = engine.ReadOnly | engine.Roaming
	flushing := func(name, summary string, flags engine.Flags, empty func(*engine.Call)) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: -1, Flags: engine.Write | engine.WholeKeyspace | flags, Group: engine.Server,
			Categories: engine.DangerousCategory, Tips: engine.OnEveryShard,
			Summary:    summary,
			Difference: "The memory is freed in the background, with `SYNC` too.",
			Split:      splitFlush,
			Run:        func(c *engine.Call) error { return flush(c, empty) },
		}
	}
	all := flushing("FLUSHALL", "Deletes the keys of every database.", engine.AllDatabases, (*engine.Call).Flush)
	return []*engine.Spec{all, flushing("FLUSHDB", "Deletes the keys of the selected database.", 0, (*engine.Call).FlushDatabase), {
		Name: "DBSIZE", Arity: 1, Flags: roaming | engine.Fast, Group: engine.Server, Tips: []string{allShards, "response_policy:agg_sum"},
		Summary: "Counts the keys.",
		Split:   splitDBSize,
		Run: func(c *engine.Call) error {
			c.Reply.Int(c.Keys.Visible().Keys)
			return nil
		},
	}, {
		Name: "RANDOMKEY", Arity: 1, Flags: roaming | engine.OffLoop | engine.TriesLoop, Tips: []string{allShards, special, varies},
		Summary: "Returns some key.",
		Split:   splitRandomKey,
		Run:     randomKey,
	}, {
		Name: "KEYS", Arity: 2, Flags: engine.ReadOnly | engine.WholeKeyspace, Categories: engine.DangerousCategory,
		Tips:    []string{allShards, "nondeterministic_output_order"},
		Summary: "Returns the keys that match a pattern.",
		Run:     keys,
		Split:   splitKeys,
	}, {
		Name: "SCAN", Arity: -2, Flags: roaming, Tips: []string{varies, "request_policy:special", special},
		Summary:    "Returns some keys, and a cursor for more.",
		Difference: "No key that lasts throughout a scan comes twice.",
		Run:        scan,
		Split:      splitScan,
	}}
}

func flush(c *engine.Call, empty func(*engine.Call)) error {
	if len(c.Args) > 2 || len(c.Args) == 2 && !c.Is(1, "SYNC") && !c.Is(1, "ASYNC") {
		return engine.ErrSyntax
	}
	empty(c)
	return c.OK()
}

func randomKey(c *engine.Call) error {
	find := c.Keys.RandomKey
	if c.OnLoop() {
		find = c.Keys.DrawKey
	}
	switch key, found := find(); {
	case found:
		c.Reply.Bulk(key)
	case c.OnLoop():
		return engine.ErrLeaveLoop
	default:
		c.Reply.Null()
	}
	return nil
}

func keys(c *engine.Call) error {
	const step = 512
	start, search := c.Reply.Mark(), search{ScanOptions: members.ScanOptions{Count: step}}
	search.SetPattern(c.Args[1])
	cursor, total := search.run(c, 0)
	began, yielded := time.Now(), time.Duration(0)
	for cursor != 0 {
		if c.Overstays() {
			return engine.ErrOverstayed
		}
		// A master's replies wait for its replica's acknowledgements, which need a core.
		// On a crowded host, giving way must not take more than half of the time.
		if c.State().Replica && 2*yielded <= time.Since(began) {
			from := time.Now()
			pulse.Yield()
			yielded += time.Since(from)
		}
		var found int
		cursor, found = search.run(c, cursor)
		total += found
	}
	c.Reply.ArrayAt(start, total)
	return nil
}

type search struct {
	members.ScanOptions
	typed bool
	want  value.Type
}

// run replies with the keys that it finds, without announcing them.
func (s *search) run(c *engine.Call, cursor uint64) (next uint64, found int) {
	next = c.Keys.Scan(cursor, s.Count, s.replier(c, &found))
	return next, found
}

// replier returns a visitor that replies with the keys that match, and counts them.
func (s *search) replier(c *engine.Call, found *int) func([]byte, value.Value) {
	return func(key []byte, v value.Value) {
		if (!s.typed || v.Type == s.want) && s.Matches(key) {
			c.Reply.Bulk(key)
			*found++
		}
	}
}

// parseOption reads the option at argument i, and its value.
func (s *search) parseOption(c *engine.Call, i int) error {
	if !c.Is(i, "TYPE") || i+1 == len(c.Args) {
		return s.Parse(c, i)
	}
	if s.want, s.typed = data.Named(strings.ToLower(string(c.Args[i+1]))); !s.typed {
		return fmt.Errorf("unknown type name '%.128s'", c.Args[i+1])
	}
	return nil
}

func scan(c *engine.Call) error {
	cursor, err := members.ParseCursor(c.Args[1])
	if err != nil {
		return err
	}
	search := search{ScanOptions: members.DefaultScan()}
	for i := 2; i < len(c.Args); i += 2 {
		if err := search.parseOption(c, i); err != nil {
			return err
		}
	}
	start := c.Reply.Mark()
	next, found := search.run(c, cursor)
	c.Reply.PageAt(start, next, found)
	return nil
}
