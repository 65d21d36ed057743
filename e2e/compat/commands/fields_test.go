package commands

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
)

func TestExpiringFields(t *testing.T) {
	sh := shape{names: 12, batch: 6, length: 12}
	differential.RunGenerator(t, differential.Config{"hash-max-listpack-entries": "8", "hash-max-listpack-value": "12"}, func(s *differential.Session) {
		for range 1500 {
			if key := s.Key("h", 4); s.Chance(0.25) {
				hashStep(s, sh, key)
			} else {
				s.Do(fieldCommand(s.Dice, sh, key)...)
			}
		}
	})
}

// fieldList returns FIELDS, a count that is rarely wrong, and that many fields of width arguments each.
func fieldList(d differential.Dice, sh shape, width int) []string {
	fields := sh.some(d, func() string { return sh.member(d) }, width)
	count := strconv.Itoa(len(fields) / width)
	if d.Chance(0.03) {
		count = d.Pick("0", "-1", "99", "x")
	}
	return append([]string{"FIELDS", count}, fields...)
}

// someTime returns a unit, and a time in it that is invalid, past or far ahead.
func someTime(d differential.Dice) (unit, number string) {
	unit = d.Pick("EXAT", "PXAT")
	switch {
	case d.Chance(0.03):
		return d.Pick("EX", "PX", unit), d.Pick("-1", "x", "0")
	case d.Chance(0.1):
		return unit, "1"
	case unit == "EXAT":
		return unit, "400000000" + d.Between(0, 9)
	}
	return unit, "400000000" + d.Between(1000, 9999)
}

func fieldCommand(d differential.Dice, sh shape, key string) []string {
	unit, number := someTime(d)
	command, width := []string{"", key}, 1
	switch d.IntN(8) {
	case 0, 1:
		name := map[string]string{"EX": "HEXPIRE", "PX": "HPEXPIRE", "EXAT": "HEXPIREAT", "PXAT": "HPEXPIREAT"}[unit]
		command = d.Options([]string{name, key, number}, 0.15, "NX", "XX", "GT", "LT")
	case 2:
		command[0] = d.Pick("HEXPIRETIME", "HPEXPIRETIME")
	case 3:
		command[0] = d.Pick("HPERSIST", "HGETDEL")
	case 4:
		command = append([]string{"HGETEX", key}, strings.Fields(d.Pick("", "PERSIST", unit+" "+number, unit+" "+number))...)
	default:
		command = append([]string{"HSETEX", key}, strings.Fields(d.Pick("", "KEEPTTL", unit+" "+number, unit+" "+number))...)
		command, width = d.Options(command, 0.1, "FNX", "FXX", "NX", "XX"), 2
	}
	return slices.Concat(command, fieldList(d, sh, width))
}
