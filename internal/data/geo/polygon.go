package geo

import "math"

// Polygon returns the area within some valid points. Its sides are straight on a map of
// longitudes and latitudes, so none crosses the date line. Its center is their mean on the sphere.
func Polygon(vertices []Point) Area {
	var x, y, z float64
	for _, v := range vertices {
		longitude, latitude := float64(v.Longitude*degree), float64(v.Latitude*degree)
		x += float64(math.Cos(latitude) * math.Cos(longitude))
		y += float64(math.Cos(latitude) * math.Sin(longitude))
		z += math.Sin(latitude)
	}
	return Area{Center: Point{math.Atan2(y, x) / degree, math.Atan2(z, math.Hypot(x, y)) / degree}, Vertices: vertices}
}

// encloses reports whether an odd number of the polygon's sides lie due east of a point.
func (a *Area) encloses(p Point) (inside bool) {
	to := a.Vertices[len(a.Vertices)-1]
	for _, from := range a.Vertices {
		if (from.Latitude > p.Latitude) != (to.Latitude > p.Latitude) &&
			p.Longitude < (to.Longitude-from.Longitude)*(p.Latitude-from.Latitude)/(to.Latitude-from.Latitude)+from.Longitude {
			inside = !inside
		}
		to = from
	}
	return inside
}

func (a *Area) polygonOutline() (b box, reach float64) {
	b = box{maxLongitude, -maxLongitude, maxLatitude, -maxLatitude}
	for _, v := range a.Vertices {
		b = box{min(b.west, v.Longitude), max(b.east, v.Longitude), min(b.south, v.Latitude), max(b.north, v.Latitude)}
	}
	for _, corner := range [...]Point{{b.west, b.south}, {b.west, b.north}, {b.east, b.south}, {b.east, b.north}} {
		reach = max(reach, a.Center.Distance(corner))
	}
	return b, reach
}

// widened returns the cell, or a larger one around it, whose neighbours reach all of
// a polygon's outline. A center on the sphere may lie far from that, or off the map.
func (c cell) widened(outline box) cell {
	last := uint64(1)<<c.depth - 1
	for c.x, c.y = min(c.x, last), min(c.y, last); c.depth > 1; c = (cell{c.x / 2, c.y / 2, c.depth - 1}) {
		b := c.bounds()
		across, up := b.east-b.west, b.north-b.south
		if b.west-across <= outline.west && outline.east <= b.east+across && b.south-up <= outline.south && outline.north <= b.north+up {
			break
		}
	}
	return c
}
