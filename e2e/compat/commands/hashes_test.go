package commands

import (
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
)

// shape says how large a generator makes its collections, to suit the limits in config.
type shape struct {
	name   string
	config differential.Config
	// names bounds a collection's size, batch one command's additions, and a
	// string longer than length cannot be packed.
	names, batch, length int
}

func (sh shape) member(d differential.Dice) string {
	if d.Chance(0.05 / float64(sh.batch)) {
		return d.Pick("", d.EdgeInteger(), strings.Repeat("x", sh.length), strings.Repeat("x", sh.length+1), strings.Repeat("y", 300))
	}
	return d.Pick("", "m") + d.Between(0, sh.names/2)
}

// some returns the command with from one to a batch of parts, most often few.
func (sh shape) some(d differential.Dice, part func() string, width int, command ...string) []string {
	for range width * (1 + d.IntN(1+d.IntN(sh.batch))) {
		command = append(command, part())
	}
	return command
}

// upkeep runs a command for any type on the key, or rarely gives it another type.
func upkeep(s *differential.Session, key, other string) {
	switch s.IntN(8) {
	case 0:
		s.Do("SET", key, "text")
	case 1:
		s.Do("EXPIREAT", key, "4000000000")
	case 2:
		s.Do("COPY", key, other, "REPLACE")
	case 3:
		s.Do("RENAME", key, other)
	default:
		s.Do("DEL", key)
	}
}

// checkDraw checks that what Shoal draws with a count is in the collection, and
// distinct unless the count is negative.
func checkDraw(s *differential.Session, draw, has, key, count string) {
	drawn, _ := s.Ask(differential.Random, draw, key, count)
	members := slices.Sorted(slices.Values(drawn.Strings()))
	if members = slices.Compact(members); count[0] != '-' && len(members) != len(drawn.Elems) {
		s.Failf([]string{draw, key, count}, "a member came twice: %s", drawn)
	}
	for _, member := range members[:min(3, len(members))] {
		s.Await(":1", has, key, member)
	}
}

func TestHashes(t *testing.T) {
	for _, sh := range []shape{
		{"default", nil, 900, 300, 64},
		{"small", differential.Config{"hash-max-listpack-entries": "8", "hash-max-listpack-value": "12"}, 12, 6, 12},
	} {
		t.Run(sh.name, func(t *testing.T) {
			differential.RunGenerator(t, sh.config, func(s *differential.Session) {
				for range 800 {
					key := s.Key("h", 4)
					hashStep(s, sh, key)
					s.Do("OBJECT", "ENCODING", key)
				}
			})
		})
	}
}

func hashStep(s *differential.Session, sh shape, key string) {
	field := func() string { return sh.member(s.Dice) }
	mark, command := differential.Exact, []string(nil)
	switch s.IntN(16) {
	case 0, 1, 2, 3:
		command = sh.some(s.Dice, field, 2, s.Pick("HSET", "HSET", "HMSET"), key)
	case 4:
		command = []string{s.Pick("HSET", "HSETNX"), key, field(), stringValue(s.Dice)}
	case 5, 6:
		command = sh.some(s.Dice, field, 1, s.Pick("HDEL", "HDEL", "HMGET"), key)
	case 7:
		command = []string{s.Pick("HGET", "HEXISTS", "HSTRLEN"), key, field()}
	case 8:
		command = []string{"HINCRBY", key, field(), s.Pick(s.Between(-200, 200), s.EdgeInteger())}
	case 9:
		command = []string{"HINCRBYFLOAT", key, field(), floatText(s.Dice)}
	case 10:
		mark, command = differential.Unordered, []string{s.Pick("HLEN", "HKEYS", "HVALS"), key}
	case 11:
		mark, command = differential.Pairs, []string{"HGETALL", key}
	case 12:
		mark, command = differential.Random, s.Options([]string{"HRANDFIELD", key}, 0.7, s.Between(-20, 20), "WITHVALUES")
	case 13:
		checkDraw(s, "HRANDFIELD", "HEXISTS", key, s.Between(-5, 1+s.IntN(sh.names)))
	case 14:
		s.Scan(differential.Pairs, 2, s.Options([]string{"HSCAN", key, "0"}, 0.6, "MATCH m*1", "COUNT "+s.Between(20, 200))...)
	default:
		upkeep(s, key, s.Key("h", 4))
	}
	if command == nil {
		return
	}
	if s.Chance(0.1) {
		command = s.Damage(command)
	}
	s.DoAs(mark, command...)
}
