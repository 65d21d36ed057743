// Package geo turns places on Earth into the scores of a sorted set, as Redis
// does, and finds the ranges of scores that cover an area. It imports nothing
// else of Shoal.
package geo

import "math"

const (
	maxLongitude = 180
	maxLatitude  = 85.05112878 // where the Mercator map is square
	// fullDepth is how many bits of each coordinate a score has.
	fullDepth   = 26
	earthRadius = 6372797.560856 // meters
	degree      = math.Pi / 180
)

// Point is a place, in degrees.
type Point struct{ Longitude, Latitude float64 }

// Valid reports whether the point can be stored.
func (p Point) Valid() bool {
	return math.Abs(p.Longitude) <= maxLongitude && math.Abs(p.Latitude) <= maxLatitude
}

// Score returns the score of a valid point.
func (p Point) Score() float64 { return float64(p.cell(fullDepth, maxLatitude).bits()) }

// PointOf returns the middle of the cell that a score names.
func PointOf(score float64) Point {
	bits := bitsOf(score)
	b := cell{evenBits(bits >> 1), evenBits(bits), fullDepth}.bounds()
	return Point{min((b.west+b.east)/2, maxLongitude), min((b.south+b.north)/2, maxLatitude)}
}

// bitsOf returns a score as an integer. ZADD can store one that is out of range,
// which gives the same result on every processor.
func bitsOf(score float64) uint64 {
	switch {
	case score >= 1<<64:
		return 0
	case score >= 0:
		return uint64(score)
	}
	return uint64(int64(max(score, math.MinInt64)))
}

// Hash returns the standard geohash, whose latitudes reach the poles. Its last letter is padding.
func (p Point) Hash() string {
	const alphabet = "0123456789bcdefghjkmnpqrstuvwxyz"
	text, bits := []byte("00000000000"), p.cell(fullDepth, 90).bits()
	for i := range 10 {
		text[i] = alphabet[bits>>(2*fullDepth-5*(i+1))&31]
	}
	return string(text)
}

// Distance returns the meters to another point, along a sphere.
func (p Point) Distance(to Point) float64 {
	from, until := float64(p.Latitude*degree), float64(to.Latitude*degree)
	across := math.Sin((float64(to.Longitude*degree) - float64(p.Longitude*degree)) / 2)
	if across == 0 {
		return earthRadius * math.Abs(until-from)
	}
	up := math.Sin((until - from) / 2)
	haversine := float64(up*up) + float64(math.Cos(from)*math.Cos(until)*across*across)
	return 2 * earthRadius * math.Asin(math.Sqrt(min(haversine, 1)))
}

// cell is a square of a grid with 2^depth columns and rows, counted from the south-west.
type cell struct {
	x, y  uint64
	depth int
}

// box is an area between two meridians and two parallels.
type box struct{ west, east, south, north float64 }

func (p Point) cell(depth int, top float64) cell {
	index := func(degrees, limit float64) uint64 {
		return uint64((degrees + limit) / (2 * limit) * float64(int64(1)<<depth))
	}
	return cell{index(p.Longitude, maxLongitude), index(p.Latitude, top), depth}
}

// bits interleaves the coordinates. On the map's far edges they have one bit more than the depth.
func (c cell) bits() uint64 { return toEvenBits(c.y) | toEvenBits(c.x)<<1 }

// toEvenBits spreads 32 bits out, and evenBits gathers them again.
func toEvenBits(n uint64) uint64 {
	n = (n | n<<16) & 0x0000ffff0000ffff
	n = (n | n<<8) & 0x00ff00ff00ff00ff
	n = (n | n<<4) & 0x0f0f0f0f0f0f0f0f
	n = (n | n<<2) & 0x3333333333333333
	return (n | n<<1) & 0x5555555555555555
}

func evenBits(n uint64) uint64 {
	n &= 0x5555555555555555
	n = (n | n>>1) & 0x3333333333333333
	n = (n | n>>2) & 0x0f0f0f0f0f0f0f0f
	n = (n | n>>4) & 0x00ff00ff00ff00ff
	n = (n | n>>8) & 0x0000ffff0000ffff
	return (n | n>>16) & 0xffffffff
}

func (c cell) bounds() box {
	side := 1 / float64(int64(1)<<c.depth) // which is exact
	edge := func(i uint64, limit float64) float64 { return float64(float64(i)*side*(2*limit)) - limit }
	return box{edge(c.x, maxLongitude), edge(c.x+1, maxLongitude), edge(c.y, maxLatitude), edge(c.y+1, maxLatitude)}
}

// moved returns a neighbour, wrapping around the map.
func (c cell) moved(east, north int) cell {
	mask := uint64(1)<<c.depth - 1
	if east != 0 {
		c.x = (c.x + uint64(east)) & mask
	}
	if north != 0 {
		c.y = (c.y + uint64(north)) & mask
	}
	return c
}
