package commands

import (
	"fmt"
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
)

func TestGeo(t *testing.T) {
	differential.RunGenerator(t, differential.Config{"zset-max-listpack-entries": "40"}, func(s *differential.Session) {
		for range 3000 {
			command := geoCommand(s.Dice)
			if s.Chance(0.1) {
				command = s.Damage(command)
			}
			s.Do(command...)
		}
		// Stored distances may differ in their last bits.
		s.Do("GEOADD", "sicily", "13.361389", "38.115556", "Palermo", "15.087269", "37.502669", "Catania")
		for _, command := range []string{"GEORADIUS sicily 15 37 200 km STOREDIST far", "GEOSEARCHSTORE far sicily FROMMEMBER Palermo BYBOX 400 400 mi STOREDIST"} {
			s.Do(strings.Fields(command)...)
			s.DoAs(differential.Approx, "ZRANGE", "far", "0", "-1", "WITHSCORES")
		}
		s.Do("DEL", "far")
	})
}

// geoPoint is near a town, the date line or an edge of the map, or anywhere.
func geoPoint(d differential.Dice) string {
	centers := [][2]float64{{13.4, 52.5}, {179.9, -17}, {-179.9, -17}, {0, 0}, {20, 84}, {-70, -70}}
	center, spread := centers[d.IntN(len(centers))], []float64{0.001, 0.1, 1, 80}[d.IntN(4)]
	near := func(degrees, limit float64) float64 {
		for {
			if moved := degrees + spread*d.NormFloat64(); -limit < moved && moved < limit {
				return moved
			}
		}
	}
	return fmt.Sprintf("%.7f %.7f", near(center[0], 180.001), near(center[1], 85.06))
}

func geoCommand(d differential.Dice) []string {
	key, member := d.Key("g", 3), func() string { return d.Pick("m", "") + d.Between(0, 40) }
	size := func() string { return d.Pick(d.Between(-1, 20), d.Between(0, 500)+".5", d.Between(0, 30000)) + " " }
	unit := d.Pick("m", "km", "KM", "km", "mi", "ft")
	var command string
	switch d.IntN(11) {
	case 10:
		corners := d.Repeat(2, 6, func() []string {
			return []string{fmt.Sprintf("%.5f %.5f", 13.4+3*d.NormFloat64(), 52.5+3*d.NormFloat64())}
		})
		command = fmt.Sprint(d.Pick("GEOSEARCH ", "GEOSEARCHSTORE found "), key, " BYPOLYGON ", len(corners), " ", strings.Join(corners, " "))
	case 0, 1:
		return append(d.Options([]string{"GEOADD", key}, 0.15, "NX", "XX", "CH"),
			d.Repeat(1, 6, func() []string { return strings.Fields(geoPoint(d) + " " + member()) })...)
	case 2:
		return append([]string{d.Pick("GEOPOS", "GEOHASH"), key}, d.Repeat(0, 3, func() []string { return []string{member()} })...)
	case 3:
		if d.Chance(0.1) {
			return strings.Fields(d.Pick("DEL "+key, "DEL g0", "SET g0 text"))
		}
		return d.Options([]string{"GEODIST", key, member(), member()}, 0.5, unit)
	case 4:
		command = d.Pick("GEORADIUS ", "GEORADIUS_RO ") + key + " " + geoPoint(d) + " " + size() + unit + d.Pick("", "", " STORE found")
	case 5:
		command = d.Pick("GEORADIUSBYMEMBER ", "GEORADIUSBYMEMBER_RO ") + key + " " + member() + " " + size() + unit + d.Pick("", "", " STORE found")
	case 6:
		return []string{"ZRANGE", "found", "0", "-1", "WITHSCORES"}
	default:
		from, by := d.Pick(" FROMMEMBER "+member(), " FROMLONLAT "+geoPoint(d)), d.Pick(" BYRADIUS ", " BYBOX "+size())+size()+unit
		command = d.Pick("GEOSEARCH ", "GEOSEARCH ", "GEOSEARCHSTORE found ") + key + d.Pick(from+by, from+by, by+from, by+from, from, by)
	}
	count := "COUNT " + d.Between(0, 8)
	return d.Options(strings.Fields(command), 0.25, "WITHDIST", "WITHHASH", "WITHCOORD", "ASC", "DESC", d.Pick(count, count, count+" ANY", "ANY"))
}
