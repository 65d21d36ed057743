// Package geocmd holds the commands that keep places in a sorted set. It may
// import whatever a command family may.
package geocmd

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"

	"shoal/internal/data/geo"
	"shoal/internal/data/longdouble"
	"shoal/internal/data/zset"
	"shoal/internal/engine"
)

const (
	growing = engine.Write | engine.DenyOOM
	keyRead = engine.RO | engine.Reads
)

// Commands returns the family.
func Commands() []*engine.Spec {
	specs := slices.Concat(placeCommands(), searchCommands())
	for _, spec := range specs {
		spec.Group = engine.Geo
	}
	return specs
}

// parsePoint reads a longitude at an index, and the latitude after it.
func parsePoint(c *engine.Call, i int) (geo.Point, error) {
	longitude, first := zset.ReadScore(c.Args[i], c.Replaying())
	latitude, second := zset.ReadScore(c.Args[i+1], c.Replaying())
	p := geo.Point{Longitude: longitude, Latitude: latitude}
	if !first || !second {
		return p, engine.ErrNotFloat
	} else if !p.Valid() {
		return p, fmt.Errorf("invalid longitude,latitude pair %s,%s", fixed(longitude, 6), fixed(latitude, 6))
	}
	return p, nil
}

// parseUnit returns the meters in the unit at an index.
func parseUnit(c *engine.Call, i int) (float64, error) {
	switch {
	case c.Is(i, "M"):
		return 1, nil
	case c.Is(i, "KM"):
		return 1000, nil
	case c.Is(i, "FT"):
		return 0.3048, nil
	case c.Is(i, "MI"):
		return 1609.34, nil
	}
	return 0, engine.Error("ERR unsupported unit provided. please use M, KM, FT, MI")
}

// fixed spells a number as C's %f does.
func fixed(f float64, decimals int) []byte {
	return bytes.TrimPrefix(bytes.ToLower(strconv.AppendFloat(nil, f, 'f', decimals, 64)), []byte("+"))
}

func writeDistance(c *engine.Call, distance float64) {
	var scratch [40]byte
	if math.IsInf(distance, 0) || math.IsNaN(distance) {
		c.Reply.Bulk(fixed(distance, 4))
	} else {
		c.Reply.Bulk(longdouble.AppendFixed(scratch[:0], distance, 4))
	}
}

func writePoint(c *engine.Call, p geo.Point) {
	var scratch [40]byte
	c.Reply.Array(2)
	for _, degrees := range [...]float64{p.Longitude, p.Latitude} {
		text := bytes.TrimSuffix(bytes.TrimRight(longdouble.AppendFixed(scratch[:0], degrees, 17), "0"), []byte("."))
		if c.Reply.RESP3 {
			c.Reply.Buf = append(append(append(c.Reply.Buf, ','), text...), "\r\n"...) // a double, with more digits than Reply.Double gives
		} else {
			c.Reply.Bulk(text)
		}
	}
}
