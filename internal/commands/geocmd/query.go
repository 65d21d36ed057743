package geocmd

import (
	"fmt"

	"shoal/internal/data/geo"
	"shoal/internal/data/zset"
	"shoal/internal/engine"
)

// form is the syntax of a search command.
type form uint8

const (
	aroundPoint  form = iota // GEORADIUS
	aroundMember             // GEORADIUSBYMEMBER
	general                  // GEOSEARCH, whose options give the area
)

// query is what a search command asks for.
type query struct {
	form     form
	mayStore bool

	places zset.Set
	area   geo.Area
	unit   float64 // in meters

	fromMember, fromPoint, byRadius   bool
	withDistance, withHash, withPoint bool
	direction                         int // 1 for the nearest first, -1 for the farthest, 0 for no order
	count                             int
	anyWillDo                         bool

	stores, storesDistance bool
	target                 []byte
}

// parse reads the arguments after the source key, which is at an index.
func (q *query) parse(c *engine.Call, source int) (err error) {
	i := source + 1
	switch q.form {
	case aroundPoint:
		if q.area.Center, err = parsePoint(c, i); err == nil {
			err = q.parseRadius(c, i+2)
		}
		i += 4
	case aroundMember:
		if err = q.centerOn(c.Args[i]); err == nil && q.places.Len() > 0 {
			err = q.parseRadius(c, i+1)
		}
		i += 3
	case general:
	}
	var used int
	for ; i < len(c.Args) && err == nil; i += 1 + used {
		used, err = q.parseOption(c, i)
	}
	if err != nil {
		return err
	}
	return q.check(c)
}

// parseOption returns how many arguments the option at an index has.
func (q *query) parseOption(c *engine.Call, i int) (used int, err error) {
	switch more := i+1 < len(c.Args); {
	case c.Is(i, "WITHDIST"):
		q.withDistance = true
	case c.Is(i, "WITHHASH"):
		q.withHash = true
	case c.Is(i, "WITHCOORD"):
		q.withPoint = true
	case c.Is(i, "ANY"):
		q.anyWillDo = true
	case c.Is(i, "ASC"):
		q.direction = 1
	case c.Is(i, "DESC"):
		q.direction = -1
	case more && c.Is(i, "COUNT"):
		n, err := c.Int(i + 1)
		if q.count = int(n); err == nil && n < 1 {
			err = engine.Error("ERR COUNT must be > 0")
		}
		return 1, err
	case q.form == general:
		return q.parseGeneralOption(c, i)
	case more && q.mayStore && isStore(c.Args[i]):
		q.stores, q.storesDistance, q.target = true, c.Is(i, "STOREDIST"), c.Args[i+1]
		return 1, nil
	default:
		return 0, engine.ErrSyntax
	}
	return 0, nil
}

func isStore(word []byte) bool { return engine.Is(word, "STORE") || engine.Is(word, "STOREDIST") }

func (q *query) parseGeneralOption(c *engine.Call, i int) (used int, err error) {
	switch left := len(c.Args) - i - 1; {
	case left >= 2 && !q.fromMember && !q.fromPoint && !q.byRadius && !q.area.Rectangular && c.Is(i, "BYPOLYGON"):
		return q.parsePolygon(c, i+1)
	case q.mayStore && c.Is(i, "STOREDIST"):
		q.storesDistance = true
		return 0, nil
	case q.area.Vertices != nil:
	case left >= 1 && !q.fromPoint && c.Is(i, "FROMMEMBER"):
		q.fromMember = true
		return 1, q.centerOn(c.Args[i+1])
	case left >= 2 && !q.fromMember && c.Is(i, "FROMLONLAT"):
		q.fromPoint = true
		q.area.Center, err = parsePoint(c, i+1)
		return 2, err
	case left >= 2 && !q.area.Rectangular && c.Is(i, "BYRADIUS"):
		return 2, q.parseRadius(c, i+1)
	case left >= 3 && !q.byRadius && c.Is(i, "BYBOX"):
		return 3, q.parseBox(c, i+1)
	}
	return 0, engine.ErrSyntax
}

// centerOn accepts any member if the key is missing.
func (q *query) centerOn(member []byte) error {
	p := q.places.Find(member)
	if !p.Found && q.places.Len() > 0 {
		return fmt.Errorf("member %s does not exist", member)
	}
	q.area.Center = geo.PointOf(p.Score)
	return nil
}

func (q *query) parseRadius(c *engine.Call, i int) (err error) {
	radius, ok := zset.ReadScore(c.Args[i], c.Replaying())
	if !ok {
		return engine.Error("ERR need numeric radius")
	} else if radius < 0 {
		return engine.Error("ERR radius cannot be negative")
	}
	q.unit, err = parseUnit(c, i+1)
	q.byRadius, q.area.Radius = true, radius*q.unit
	return err
}

func (q *query) parseBox(c *engine.Call, i int) (err error) {
	width, widthOK := zset.ReadScore(c.Args[i], c.Replaying())
	height, heightOK := zset.ReadScore(c.Args[i+1], c.Replaying())
	switch {
	case !widthOK:
		return engine.Error("ERR need numeric width")
	case !heightOK:
		return engine.Error("ERR need numeric height")
	case width < 0 || height < 0:
		return engine.Error("ERR height or width cannot be negative")
	}
	q.unit, err = parseUnit(c, i+2)
	q.area.Rectangular, q.area.Width, q.area.Height = true, width*q.unit, height*q.unit
	return err
}

func (q *query) parsePolygon(c *engine.Call, i int) (used int, err error) {
	n, err := c.Int(i)
	if err != nil || n != int64(int32(n)) {
		return 0, engine.Error("ERR invalid number of vertices")
	} else if n < 3 || int(2*n) >= len(c.Args)-i {
		return 0, engine.Error("ERR GEOSEARCH BYPOLYGON must have at least 3 vertices")
	}
	vertices := make([]geo.Point, n)
	for v := range vertices {
		if vertices[v], err = parsePoint(c, i+1+2*v); err != nil {
			return 0, err
		}
	}
	q.area, q.unit = geo.Polygon(vertices), 1
	return 1 + 2*len(vertices), nil
}

// check refuses options that do not go together.
func (q *query) check(c *engine.Call) error {
	switch {
	case q.stores && q.details() > 0:
		what := "STORE option in GEORADIUS"
		if q.form == general {
			what = c.Spec.Name
		}
		return fmt.Errorf("%s is not compatible with WITHDIST, WITHHASH and WITHCOORD options", what)
	case q.form == general && q.area.Vertices == nil && !q.fromMember && !q.fromPoint:
		return fmt.Errorf("exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", c.Args[0])
	case q.form == general && q.area.Vertices == nil && !q.byRadius && !q.area.Rectangular:
		return fmt.Errorf("exactly one of BYRADIUS, BYBOX and BYPOLYGON can be specified for %s", c.Args[0])
	case q.anyWillDo && q.count == 0:
		return engine.Error("ERR the ANY argument requires COUNT argument")
	}
	return nil
}

// details counts what the reply tells of each place besides its name.
func (q *query) details() (n int) {
	for _, wanted := range [...]bool{q.withDistance, q.withHash, q.withPoint} {
		if wanted {
			n++
		}
	}
	return n
}
