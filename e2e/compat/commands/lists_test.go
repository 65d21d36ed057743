package commands

import (
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
)

func TestLists(t *testing.T) {
	for _, limit := range []string{"-2", "5"} {
		t.Run(limit, func(t *testing.T) {
			differential.RunGenerator(t, differential.Config{"list-max-listpack-size": limit}, func(s *differential.Session) {
				for range 3000 {
					command := listCommand(s.Dice)
					blocking := command[0][0] == 'B'
					if s.Chance(0.1) {
						command = s.Damage(command)
					}
					if !blocking {
						s.Do(command...)
						continue
					}
					s.Do("MULTI") // so that it does not wait
					s.Do(command...)
					s.Do("EXEC")
				}
			})
		})
	}
}

func listCommand(d differential.Dice) []string {
	key := func() string { return d.Key("l", 5) }
	element := func() string {
		if d.Chance(0.1) {
			return d.Pick("", d.EdgeInteger(), strings.Repeat("x", 300), strings.Repeat("y", 3000), strings.Repeat("z", 9000))
		}
		return d.Pick("a", "b", d.Between(0, 5), d.Between(-1000, 1000))
	}
	index := func() string {
		return d.Pick(d.Between(-3, 3), d.Between(-40, 40), d.Between(-40, 40), d.EdgeInteger())
	}
	end := func() string { return d.Pick("LEFT", "RIGHT") }
	switch d.IntN(20) {
	case 0, 1, 2, 3, 4:
		return append([]string{d.Pick("LPUSH", "RPUSH", "LPUSH", "RPUSH", "LPUSHX", "RPUSHX"), key()},
			d.Repeat(1, 12, func() []string { return []string{element()} })...)
	case 5, 6:
		return d.Options([]string{d.Pick("LPOP", "RPOP"), key()}, 0.4, d.Between(-1, 9))
	case 7:
		return []string{"LRANGE", key(), index(), index()}
	case 8:
		return []string{"LINDEX", key(), index()}
	case 9:
		// Valkey lets an index near -2^63 wrap around.
		return []string{"LSET", key(), d.Between(-30, 30), element()}
	case 10, 11:
		return []string{"LINSERT", key(), d.Pick("BEFORE", "AFTER"), element(), element()}
	case 12:
		return []string{"LREM", key(), index(), element()}
	case 13:
		return []string{"LTRIM", key(), d.Pick("0", "1", "2", index()), d.Pick("-1", "-2", "-3", index())}
	case 14:
		return d.Options([]string{"LPOS", key(), element()}, 0.5, "RANK "+d.Between(-3, 3), "COUNT "+d.Between(-1, 4), "MAXLEN "+d.Between(-1, 30))
	case 15:
		return []string{"LMOVE", key(), key(), end(), end()}
	case 16:
		return []string{"RPOPLPUSH", key(), key()}
	case 17:
		return d.Options([]string{"LMPOP", d.Pick("2", "2", "2", "0", "3"), key(), key(), end()}, 0.5, "COUNT "+d.Between(0, 5))
	case 18:
		return strings.Fields(d.Pick("LLEN "+key(), "LLEN "+key(), "GET "+key(), "COPY "+key()+" "+key()+" REPLACE", "EXPIRE "+key()+" 100000", "SET l0 text", "DEL l0"))
	}
	return []string{d.Pick("BLPOP", "BRPOP", "BRPOPLPUSH"), key(), key(), "0"}
}
