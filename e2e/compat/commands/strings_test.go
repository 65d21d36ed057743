package commands

import (
	"fmt"
	"testing"

	"shoal/e2e/internal/differential"
)

func TestStrings(t *testing.T) {
	differential.RunGenerator(t, nil, func(s *differential.Session) {
		for range 4000 {
			command := stringCommand(s.Dice)
			if s.Chance(0.1) {
				command = s.Damage(command)
			}
			s.Do(command...)
			if s.Chance(0.2) {
				s.DoAs(differential.Millis, "PEXPIRETIME", s.Key("s", 12))
			}
		}
	})
}

func stringCommand(d differential.Dice) []string {
	key := func() string { return d.Key("s", 12) }
	switch d.IntN(17) {
	case 16:
		pairs := d.Repeat(1, 3, func() []string { return []string{key(), stringValue(d)} })
		lifetime := d.Pick("KEEPTTL", "EX 0", "EX "+d.Between(1e6, 1e7), "PXAT "+d.Between(4e12, 5e12))
		return d.Options(append([]string{"MSETEX", fmt.Sprint(len(pairs) / 2)}, pairs...), 0.3, "NX", "XX", "KEEPTTL", lifetime)
	case 0, 1, 2:
		return d.Options([]string{"SET", key(), stringValue(d)}, 0.2, "NX", "XX", "GET", "KEEPTTL", expiryOption(d), expiryOption(d))
	case 3:
		return d.Options([]string{"GETEX", key()}, 0.4, "PERSIST", expiryOption(d), expiryOption(d))
	case 4:
		return []string{d.Pick("GET", "GETDEL", "STRLEN", "INCR", "DECR"), key()}
	case 5:
		return []string{d.Pick("SETNX", "GETSET", "APPEND"), key(), stringValue(d)}
	case 6:
		return []string{d.Pick("SETEX", "PSETEX"), key(), d.Pick("0", "-5", d.Between(1e6, 1e7), d.Between(1e6, 1e7)), "v"}
	case 7:
		return append([]string{d.Pick("MSET", "MSETNX")}, d.Repeat(1, 3, func() []string { return []string{key(), stringValue(d)} })...)
	case 8:
		return append([]string{"MGET"}, d.Repeat(1, 4, func() []string { return []string{key()} })...)
	case 9:
		return []string{d.Pick("INCRBY", "DECRBY"), key(), d.Pick(d.Between(-100, 100), d.EdgeInteger())}
	case 10, 11:
		return []string{"INCRBYFLOAT", key(), floatText(d)}
	case 12, 13:
		offset := func() string { return d.Pick(d.Between(-12, 12), d.Between(-300, 300), d.EdgeInteger()) }
		return []string{d.Pick("GETRANGE", "SUBSTR"), key(), offset(), offset()}
	case 14:
		return []string{"SETRANGE", key(), d.Pick(d.Between(-1, 20), d.Between(0, 600), "536870912", "9223372036854775807"), stringValue(d)}
	default:
		return d.Options([]string{"LCS", key(), key()}, 0.5, "LEN", "IDX", "IDX", "WITHMATCHLEN", "MINMATCHLEN "+d.Between(-1, 3))
	}
}

func stringValue(d differential.Dice) string {
	switch d.IntN(6) {
	case 0:
		return d.EdgeInteger()
	case 1:
		return d.Between(-1000, 1000)
	case 2:
		return floatText(d)
	case 3:
		return d.Bytes(d.IntN(1 << d.IntN(11)))
	default:
		return fmt.Sprintf("%b", d.Uint64()>>d.IntN(64))
	}
}

func floatText(d differential.Dice) string {
	return d.Pick(
		d.Between(-99, 99)+"."+d.Between(0, 999),
		fmt.Sprint(d.NormFloat64()),
		fmt.Sprintf("%.20fe%d", d.NormFloat64(), d.IntN(60)-30),
		d.Pick("inf", "-inf", "nan", "1e400", "1e5000", "1e-5000", "0x1p4", ".5", "5.", "-0", "1e", " 1", "1 ", "", "1,5"),
	)
}

// expiryOption is far in the past or far in the future, so that no key expires
// between the two servers' runs of a command.
func expiryOption(d differential.Dice) string {
	return d.Pick(
		"EX "+d.Between(1e6, 1e7), "PX "+d.Between(1e6, 1e7), "EXAT "+d.Between(4e9, 5e9), "PXAT "+d.Between(4e12, 5e12),
		d.Pick("EXAT 1", "PXAT 1000", "EX 0", "PX -1", "EXAT 0", "EX 9223372036854775807", "PX 9223372036854775807", "EX 1.5"),
	)
}
