package geo

import (
	"math"
	"slices"
)

// Area is a circle or, if Rectangular, a rectangle around a valid point, or a Polygon. Sizes are in meters.
type Area struct {
	Center        Point
	Rectangular   bool
	Radius        float64
	Width, Height float64
	Vertices      []Point
}

// Contains reports whether a point is in the area, and if so how far from its center.
func (a *Area) Contains(p Point) (meters float64, inside bool) {
	if a.Vertices != nil {
		if !a.encloses(p) {
			return 0, false
		}
		return a.Center.Distance(p), true
	}
	if !a.Rectangular {
		// The latitudes alone rule most points out. The margin is for rounding.
		if math.Abs(p.Latitude-a.Center.Latitude)*degree*earthRadius > a.Radius*1.001+1 {
			return 0, false
		}
		meters = a.Center.Distance(p)
		return meters, meters <= a.Radius
	}
	corner := Point{a.Center.Longitude, p.Latitude}
	if corner.Distance(a.Center) > a.Height/2 || p.Distance(corner) > a.Width/2 {
		return 0, false
	}
	return a.Center.Distance(p), true
}

// Span is the scores from Low up to, and without, High.
type Span struct{ Low, High float64 }

// MaxSpans is the most that Cover gives.
const MaxSpans = 9

// Cover returns, in room, the spans to search: the center's cell and those of its
// neighbours that the area touches. Their size and order are Redis's, since they
// decide the order of an unsorted reply.
func (a *Area) Cover(room *[MaxSpans]Span) []Span {
	outline, reach := a.outline()
	middle := Point{a.Center.Longitude, min(max(a.Center.Latitude, -maxLatitude), maxLatitude)}
	center := middle.cell(depthFor(reach, a.Center.Latitude), maxLatitude)
	southWest, northEast := center.moved(-1, -1).bounds(), center.moved(1, 1).bounds()
	tooSmall := northEast.north < outline.north || northEast.east < outline.east || southWest.south > outline.south || southWest.west > outline.west
	if tooSmall && center.depth > 1 {
		center = middle.cell(center.depth-1, maxLatitude)
	}
	if a.Vertices != nil {
		center = center.widened(outline)
	}
	own, shift := center.bounds(), 2*(fullDepth-center.depth)
	spans := room[:0]
	for _, step := range [...]struct{ east, north int }{{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}} {
		untouched := step.north < 0 && own.south < outline.south || step.north > 0 && own.north > outline.north ||
			step.east < 0 && own.west < outline.west || step.east > 0 && own.east > outline.east
		bits := center.moved(step.east, step.north).bits()
		span := Span{float64(bits << shift), float64((bits + 1) << shift)}
		if (!untouched || center.depth == 1) && !slices.Contains(spans, span) {
			spans = append(spans, span)
		}
	}
	return spans
}

// outline returns a box around the area, and the meters to its farthest point.
func (a *Area) outline() (_ box, reach float64) {
	if a.Vertices != nil {
		return a.polygonOutline()
	}
	across, up, reach := a.Radius, a.Radius, a.Radius
	if a.Rectangular {
		across, up = a.Width/2, a.Height/2
		reach = math.Hypot(across, up)
	}
	c, latitudes := a.Center, up/earthRadius/degree
	// The side nearer the pole spans more meridians.
	longitudes := across / earthRadius / math.Cos((math.Abs(c.Latitude)+latitudes)*degree) / degree
	return box{c.Longitude - longitudes, c.Longitude + longitudes, c.Latitude - latitudes, c.Latitude + latitudes}, reach
}

// depthFor returns the depth of cells that are about twice as wide as reach.
func depthFor(reach, latitude float64) int {
	const halfEquator = 20037726.37
	if reach == 0 {
		return fullDepth
	}
	depth := -1
	for ; reach < halfEquator; reach *= 2 {
		depth++
	}
	for _, narrower := range [...]float64{66, 80} {
		if math.Abs(latitude) > narrower {
			depth--
		}
	}
	return min(max(depth, 1), fullDepth)
}
