package streamcmd

import (
	"fmt"
	"math"

	"shoal/internal/data/stream"
	"shoal/internal/engine"
)

func releaseCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "XNACK", Arity: -7, Flags: engine.Write | engine.Fast | engine.Recent, Keys: engine.FirstKey(engine.RW | engine.Updates),
		Summary: "Gives pending entries back to their group, for any consumer to claim at once.", Run: release,
	}}
}

type releaseOptions struct {
	ids [][]byte
	// retries replaces the count of deliveries, unless it is negative. Otherwise refund comes off it.
	retries, refund int64
	force           bool
}

func parseRelease(c *engine.Call) (o releaseOptions, err error) {
	switch o.retries = stream.Unknown; {
	case c.Is(3, "SILENT"):
		o.refund = 1
	case c.Is(3, "FATAL"):
		o.retries = math.MaxInt64
	case !c.Is(3, "FAIL"):
		return o, engine.Error("ERR mode must be SILENT, FAIL, or FATAL")
	}
	for i := 4; i < len(c.Args) && err == nil; i++ {
		switch more := i+1 < len(c.Args); {
		case more && c.Is(i, "IDS"):
			o.ids, err = countedIDs(c, i+1, "ERR numids must be a positive integer", "ERR number of IDs doesn't match numids")
			i += 1 + len(o.ids)
		case more && c.Is(i, "RETRYCOUNT"):
			i++
			if o.retries, err = c.Int(i); o.retries < 0 {
				err = engine.Error("ERR Invalid RETRYCOUNT value, must be >= 0")
			}
		case c.Is(i, "FORCE"):
			o.force = true
		default:
			err = engine.Error(fmt.Sprintf("ERR Unrecognized XNACK option '%s'", c.Args[i]))
		}
	}
	if err == nil && o.ids == nil {
		err = engine.Error("ERR syntax error, expected IDS keyword")
	}
	return o, err
}

func release(c *engine.Call) error {
	s, g, err := namedGroup(c, edit)
	if err != nil {
		return err
	}
	o, err := parseRelease(c)
	if err != nil {
		return err
	}
	return s.countEach(c, engine.Event{}, o.ids, func(id stream.ID) bool {
		var count int64
		if d := g.Pending.Get(id); d != nil {
			count = max(0, d.Count-o.refund)
		} else if _, found := s.Get(id); !found || !o.force {
			return false
		}
		if o.retries >= 0 {
			count = o.retries
		}
		g.Assign(id, nil, 0, count)
		return true
	})
}
