package commands

import (
	"testing"

	"shoal/e2e/internal/differential"
)

func TestKeys(t *testing.T) {
	differential.RunGenerator(t, nil, func(s *differential.Session) {
		key := func() string { return s.Key("k", 20) }
		for range 4000 {
			switch s.IntN(40) {
			case 0:
				s.DoAs(differential.Unordered, "KEYS", keyPattern(s.Dice))
			case 1:
				if s.Chance(0.2) {
					scan := s.Options([]string{"SCAN", "0"}, 0.5, "MATCH "+keyPattern(s.Dice), "COUNT "+s.Between(0, 30), "TYPE "+s.Pick("string", "STRING", "hash"))
					s.Scan(differential.Exact, 1, scan...)
				}
			case 2:
				s.DoAs(differential.Random, "RANDOMKEY")
			case 3, 4:
				s.DoAs(differential.Seconds, s.Pick("TTL", "EXPIRETIME"), key())
			case 5, 6:
				s.DoAs(differential.Millis, s.Pick("PTTL", "PEXPIRETIME"), key())
			case 7:
				s.Do("MULTI")
				for range s.IntN(5) {
					s.Do(keyCommand(s.Dice, key)...)
				}
				s.Do(s.Pick("EXEC", "EXEC", "EXEC", "DISCARD"))
			default:
				s.Do(keyCommand(s.Dice, key)...)
			}
		}
	})
}

func keyPattern(d differential.Dice) string {
	return d.Pick("*", "k?", "k1*", "k[1-3]", "k[^1]*", `\k5`, "*[05]", "k7", "none")
}

func keyCommand(d differential.Dice, key func() string) []string {
	var command []string
	switch d.IntN(10) {
	case 0, 1, 2:
		command = []string{"SET", key(), d.Bytes(d.IntN(1 << d.IntN(16)))}
	case 3:
		command = append([]string{d.Pick("DEL", "UNLINK", "EXISTS", "TOUCH")}, d.Repeat(1, 3, func() []string { return []string{key()} })...)
	case 4:
		command = []string{d.Pick("RENAME", "RENAMENX"), key(), key()}
	case 5:
		command = d.Options([]string{"COPY", key(), key()}, 0.4, "REPLACE", "DB 0")
	case 6:
		command = []string{d.Pick("TYPE", "PERSIST", "GET"), key()}
	case 7:
		// Two equal relative times would compare by the clock, so these have no GT or LT.
		when := d.Pick(d.Between(1e6, 1e7), d.Between(1e6, 1e7), d.Between(-5, 0), "9223372036854775807", "-9223372036854775808")
		command = d.Options([]string{d.Pick("EXPIRE", "PEXPIRE"), key(), when}, 0.3, "NX", "XX")
	case 8:
		command = [][]string{
			{"EXPIREAT", key(), d.Between(4e9, 4e9+3)},
			{"PEXPIREAT", key(), d.Between(4e9, 4e9+3) + "000"},
			{d.Pick("EXPIREAT", "PEXPIREAT"), key(), d.Pick("0", "-1", "1000", "9223372036854776")},
		}[d.IntN(3)]
		command = d.Options(command, 0.2, "NX", "XX", "GT", "LT")
	default:
		command = []string{"DBSIZE"}
	}
	if d.Chance(0.08) {
		return d.Damage(command)
	}
	return command
}
