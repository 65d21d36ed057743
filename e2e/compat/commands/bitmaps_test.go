package commands

import (
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
)

func TestBitmaps(t *testing.T) {
	differential.RunGenerator(t, nil, func(s *differential.Session) {
		for range 4000 {
			command := bitmapCommand(s.Dice)
			if s.Chance(0.1) {
				command = s.Damage(command)
			}
			s.Do(command...)
		}
	})
}

func bitmapCommand(d differential.Dice) []string {
	key := func() string { return d.Key("b", 8) }
	bitRange := func() []string {
		bounds := d.Repeat(0, 2, func() []string {
			return []string{d.Pick(d.Between(-4, 4), d.Between(-30, 30), d.Between(-300, 300), d.Between(-300, 300), d.EdgeInteger())}
		})
		return d.Options(bounds, 0.5, d.Pick("BIT", "BYTE"))
	}
	switch d.IntN(12) {
	case 0:
		return []string{"SETBIT", key(), d.Pick(d.Between(-1, 100), d.Between(0, 2000), "4294967296"), d.Pick("0", "1", "1", "2")}
	case 1:
		return []string{"GETBIT", key(), d.Pick(d.Between(-1, 100), d.EdgeInteger())}
	case 2, 3:
		return append([]string{"BITCOUNT", key()}, bitRange()...)
	case 4, 5:
		return append([]string{"BITPOS", key(), d.Pick("0", "1", "0", "1", "2")}, bitRange()...)
	case 6:
		return append([]string{"BITOP", d.Pick("AND", "OR", "XOR", "NOT"), key()}, d.Repeat(1, 3, func() []string { return []string{key()} })...)
	case 7, 8, 9:
		name := d.Pick("BITFIELD", "BITFIELD", "BITFIELD", "BITFIELD_RO")
		return append([]string{name, key()}, d.Repeat(0, 4, func() []string { return bitfieldOperation(d) })...)
	case 10:
		value := strings.Repeat(d.Pick("\x00", "\xff"), d.IntN(30)) + d.Bytes(d.IntN(3))
		return d.Options([]string{"SET", key(), d.Pick(value, value, "", "123")}, 0.5, "EX 100000")
	default:
		return []string{d.Pick("DEL", "GET"), key()}
	}
}

func bitfieldOperation(d differential.Dice) []string {
	kind := d.Pick("i", "u") + d.Pick(d.Between(1, 8), d.Between(0, 65), d.Between(62, 64))
	offset := d.Pick(d.Between(-1, 200), "#"+d.Between(0, 5))
	number := d.Pick(d.Between(-300, 300), d.Between(-1<<61, 1<<61), d.Between(-3, 3), d.EdgeInteger())
	if d.Chance(0.3) {
		return []string{"GET", kind, offset}
	}
	verb := d.Pick("SET", "INCRBY")
	if verb == "SET" && kind[0] == 'i' && strings.HasPrefix(number, "-922337203685477580") {
		number = "-4611686018427387904" // below this lies the difference that bitmaps.redis shows
	}
	return append(d.Options(nil, 0.5, "OVERFLOW "+d.Pick("WRAP", "SAT", "FAIL")), verb, kind, offset, number)
}
