package geocmd

import (
	"shoal/internal/commands/zsetcmd"
	"shoal/internal/data/geo"
	"shoal/internal/engine"
)

func placeCommands() []*engine.Spec {
	key := engine.FirstKey(keyRead)
	return []*engine.Spec{{
		Name: "GEOADD", Arity: -5, Flags: growing, Keys: engine.FirstKey(engine.RW | engine.Updates), Run: add,
		Summary: "Adds places to a sorted set, or moves them.",
	}, {
		Name: "GEODIST", Arity: -4, Flags: engine.ReadOnly, Keys: key, Run: distance,
		Summary: "Returns the distance between two places.",
	}, {
		Name: "GEOPOS", Arity: -2, Flags: engine.ReadOnly, Keys: key,
		Summary: "Returns the longitudes and latitudes of places.",
		Run:     func(c *engine.Call) error { return describe(c, writePoint, c.Reply.NullArray) },
	}, {
		Name: "GEOHASH", Arity: -2, Flags: engine.ReadOnly, Keys: key,
		Summary: "Returns the geohashes of places.",
		Run: func(c *engine.Call) error {
			return describe(c, func(c *engine.Call, p geo.Point) { c.Reply.BulkString(p.Hash()) }, c.Reply.Null)
		},
	}}
}

func add(c *engine.Call) error {
	var o zsetcmd.AddOptions
	i := 2
options:
	for ; i < len(c.Args); i++ {
		switch {
		case c.Is(i, "NX"):
			o.OnlyNew = true
		case c.Is(i, "XX"):
			o.OnlyOld = true
		case c.Is(i, "CH"):
			o.CountChanged = true
		default:
			break options
		}
	}
	left := len(c.Args) - i
	if left == 0 || left%3 != 0 || o.OnlyNew && o.OnlyOld {
		return engine.ErrSyntax
	}
	entries := make([]zsetcmd.Entry, 0, left/3)
	for ; i < len(c.Args); i += 3 {
		p, err := parsePoint(c, i)
		if err != nil {
			return err
		}
		entries = append(entries, zsetcmd.Entry{Member: c.Args[i+2], Score: p.Score()})
	}
	return zsetcmd.Add(c, o, entries)
}

func distance(c *engine.Call) (err error) {
	unit := 1.0
	if len(c.Args) > 5 {
		return engine.ErrSyntax
	} else if len(c.Args) == 5 {
		if unit, err = parseUnit(c, 4); err != nil {
			return err
		}
	}
	s, err := zsetcmd.Read(c, c.Args[1])
	if err != nil {
		return err
	}
	if from, to := s.Find(c.Args[2]), s.Find(c.Args[3]); from.Found && to.Found {
		writeDistance(c, geo.PointOf(from.Score).Distance(geo.PointOf(to.Score))/unit)
	} else {
		c.Reply.Null()
	}
	return nil
}

// describe replies with something of each member that is named.
func describe(c *engine.Call, write func(*engine.Call, geo.Point), writeMissing func()) error {
	s, err := zsetcmd.Read(c, c.Args[1])
	if err != nil {
		return err
	}
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		if p := s.Find(member); p.Found {
			write(c, geo.PointOf(p.Score))
		} else {
			writeMissing()
		}
	}
	return nil
}
