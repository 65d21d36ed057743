package commands

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
)

func TestSortedSets(t *testing.T) {
	for limit, names := range map[string]int{"128": 300, "6": 12} {
		t.Run(limit, func(t *testing.T) {
			differential.RunGenerator(t, differential.Config{"zset-max-listpack-entries": limit}, func(s *differential.Session) {
				d := sortedSetDice{s.Dice, names}
				for range 4000 {
					command := d.command()
					name := command[0]
					if s.Chance(0.1) {
						command = s.Damage(command)
					}
					switch {
					case name[0] == 'B':
						s.Do("MULTI") // so that it does not wait
						s.Do(command...)
						s.Do("EXEC")
					case name == "ZRANDMEMBER":
						s.DoAs(differential.Random, command...)
					case s.Chance(0.01):
						s.Scan(differential.Pairs, 2, s.Options([]string{"ZSCAN", d.key(), "0"}, 0.5, "COUNT 7", "MATCH *1*")...)
					default:
						s.Do(command...)
					}
				}
			})
		})
	}
}

// sortedSetDice draws members from so many names. The scores at the key "names"
// are all the same, as ranges of names require.
type sortedSetDice struct {
	differential.Dice
	names int
}

func (d sortedSetDice) key() string { return d.Key("z", 5) }

func (d sortedSetDice) member() string {
	if d.Chance(0.005) {
		return d.Pick("", d.EdgeInteger(), strings.Repeat("x", 64), strings.Repeat("y", 65), strings.Repeat("z", 300))
	}
	return d.Pick("m", "") + d.Between(0, d.names/2)
}

func (d sortedSetDice) score() string {
	if d.Chance(0.04) {
		return d.Pick("inf", "-inf", "0", "-0", "1e308", "5e-324", "1e15", "1e18", "nan", "1e400", "", d.EdgeInteger())
	}
	return d.Pick(d.Between(-5, 5), d.Between(-500, 500), d.Between(-50, 50)+".25", d.Between(0, 9)+".1")
}

func (d sortedSetDice) index() string {
	return d.Pick(d.Between(-3, 3), d.Between(-d.names, d.names), d.Between(0, 9), d.EdgeInteger())
}

func (d sortedSetDice) scoreBound() string {
	return d.Pick("", "", "(") + d.Pick(d.score(), d.score(), d.score(), "-inf", "+inf")
}

func (d sortedSetDice) nameBound() string {
	return d.Pick("["+d.member(), "("+d.member(), "["+d.member(), "-", "+")
}

func (d sortedSetDice) members(most int, before ...func() string) []string {
	return d.Repeat(1, most, func() (words []string) {
		for _, word := range before {
			words = append(words, word())
		}
		return append(words, d.member())
	})
}

func (d sortedSetDice) command() []string {
	switch d.IntN(20) {
	case 0, 1, 2, 3:
		return append(d.Options([]string{"ZADD", d.key()}, 0.1, "NX", "XX", "GT", "LT", "CH"), d.members(d.names/5, d.score)...)
	case 4:
		return append(d.Options([]string{"ZADD", d.key(), "INCR"}, 0.2, "NX", "XX", "GT", "LT", "CH"), d.score(), d.member())
	case 5:
		return []string{"ZINCRBY", d.key(), d.score(), d.member()}
	case 6:
		return append([]string{d.Pick("ZREM", "ZMSCORE"), d.key()}, d.members(4)...)
	case 7:
		return d.Options([]string{d.Pick("ZRANK", "ZREVRANK", "ZSCORE"), d.key(), d.member()}, 0.3, "WITHSCORE")
	case 8:
		return d.Options([]string{d.Pick("ZPOPMIN", "ZPOPMAX"), d.key()}, 0.5, d.Between(-1, 4))
	case 9:
		return d.Options(strings.Fields(d.Pick("ZMPOP", "BZMPOP 0")+" 2 "+d.key()+" "+d.key()+d.Pick(" MIN", " MAX")), 0.5, "COUNT "+d.Between(0, 4))
	case 10:
		return strings.Fields(d.Pick("ZCARD "+d.key(), "BZPOPMIN z0 z1 0", "BZPOPMAX z0 "+d.key()+" 0", "COPY "+d.key()+" "+d.key()+" REPLACE",
			"EXPIRE "+d.key()+" 100000", "SET z0 text", "DEL z0", "DEL z0", "ZRANDMEMBER "+d.key(),
			"ZRANDMEMBER "+d.key()+" "+d.Between(-20, 20)+d.Pick("", " WITHSCORES")))
	case 11:
		return append([]string{"ZADD", "names"}, d.members(d.names/3, func() string { return "0" })...)
	case 12, 13, 14:
		return d.combination()
	}
	return d.ranged()
}

func (d sortedSetDice) ranged() []string {
	// What Valkey makes of a negative offset depends on the encoding.
	limit := "LIMIT " + d.Between(0, 5) + " " + d.Between(-2, 9)
	key, end, by, others := d.key(), d.index, []string(nil), []string{"ZREVRANGE", "ZREMRANGEBYRANK"}
	switch d.IntN(3) {
	case 0:
		end, by, others = d.scoreBound, []string{"BYSCORE"}, []string{"ZRANGEBYSCORE", "ZREVRANGEBYSCORE", "ZCOUNT", "ZREMRANGEBYSCORE"}
	case 1:
		key, end, by, others = "names", d.nameBound, []string{"BYLEX"}, []string{"ZRANGEBYLEX", "ZREVRANGEBYLEX", "ZLEXCOUNT", "ZREMRANGEBYLEX"}
	}
	switch d.IntN(6) {
	case 0:
		return d.Options(append([]string{"ZRANGESTORE", d.key(), key, end(), end()}, by...), 0.3, "REV", limit)
	case 1, 2:
		return d.Options(append([]string{"ZRANGE", key, end(), end()}, by...), 0.4, "REV", "WITHSCORES", limit)
	}
	return d.Options([]string{d.Pick(others...), key, end(), end()}, 0.25, "WITHSCORES", limit)
}

func (d sortedSetDice) combination() []string {
	if d.Chance(0.1) {
		return append([]string{"SADD", "plain"}, d.members(d.names/4)...)
	}
	keys, weights := d.Repeat(1, 3, func() []string { return []string{d.Pick(d.key(), d.key(), d.key(), "plain", "names")} }), "WEIGHTS"
	for range keys {
		weights += " " + d.Pick("1", "2", "-1", "0", "0.1", "inf")
	}
	command, options := []string{d.Pick("ZUNION", "ZINTER", "ZDIFF")}, []string{weights, "AGGREGATE " + d.Pick("SUM", "MIN", "MAX")}
	switch d.IntN(5) {
	case 0:
		command, options = []string{"ZINTERCARD"}, []string{"LIMIT " + d.Between(-1, 5)}
	case 1, 2:
		command = []string{command[0] + "STORE", d.key()}
	default:
		options = append(options, "WITHSCORES", "WITHSCORES")
	}
	return d.Options(append(append(command, strconv.Itoa(len(keys))), keys...), 0.35, options...)
}

func TestScoreSpelling(t *testing.T) {
	differential.RunGenerator(t, nil, func(s *differential.Session) {
		for i := range 4000 {
			score := []float64{math.Float64frombits(s.Uint64()), s.NormFloat64() * math.Pow10(s.IntN(40)-15)}[i%2]
			s.Do("ZINCRBY", s.Key("z", 60), strconv.FormatFloat(score, 'g', s.IntN(30), 64), strconv.Itoa(i))
		}
	})
}
