package commands

import (
	"strconv"
	"testing"

	"shoal/e2e/internal/differential"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

func TestSets(t *testing.T) {
	for _, sh := range []shape{
		{"default", nil, 1400, 300, 64},
		{"small", differential.Config{"set-max-intset-entries": "8", "set-max-listpack-entries": "6", "set-max-listpack-value": "12"}, 20, 5, 12},
	} {
		t.Run(sh.name, func(t *testing.T) {
			differential.RunGenerator(t, sh.config, func(s *differential.Session) {
				for range 800 {
					setStep(s, sh)
				}
			})
		})
	}
}

func setStep(s *differential.Session, sh shape) {
	// The first keys mostly get integers.
	anyKey := func() string { return s.Pick(s.Key("int", 3), s.Key("set", 3)) }
	key := anyKey()
	member := func() string {
		if key[0] == 'i' && !s.Chance(0.05/float64(sh.batch)) {
			return s.Pick(s.Between(0, sh.names/2), s.Between(0, sh.names/2), s.Between(-5, 5)+s.Pick("1", "00001", "000000001"))
		}
		return sh.member(s.Dice)
	}
	keys := s.Repeat(1, 6, func() []string { return []string{anyKey()} })
	mark, command := differential.Unordered, []string(nil)
	switch s.IntN(18) {
	case 0, 1, 2, 3, 4:
		command = sh.some(s.Dice, member, 1, "SADD", key)
	case 5:
		command = sh.some(s.Dice, member, 1, "SREM", key)
	case 6:
		mark, command = differential.Exact, sh.some(s.Dice, member, 1, "SMISMEMBER", key)
	case 7:
		command = []string{"SISMEMBER", key, member()}
	case 8:
		command = []string{s.Pick("SCARD", "SMEMBERS"), key}
	case 9:
		command = []string{"SMOVE", anyKey(), key, member()}
	case 10:
		command = append([]string{s.Pick("SINTER", "SUNION", "SDIFF")}, keys...)
	case 11:
		command = append([]string{s.Pick("SINTERSTORE", "SUNIONSTORE", "SDIFFSTORE"), key}, keys[:1+len(keys)/3]...)
	case 12:
		command = s.Options(append([]string{"SINTERCARD", strconv.Itoa(len(keys))}, keys...), 0.5, "LIMIT "+s.Between(-1, 4))
	case 13:
		checkDraw(s, "SRANDMEMBER", "SISMEMBER", key, s.Between(-5, 1+s.IntN(sh.names)))
	case 14:
		s.Scan(differential.Unordered, 2, s.Options([]string{"SSCAN", key, "0"}, 0.6, "MATCH *1", "COUNT "+s.Between(20, 200))...)
	case 15:
		popFromCopy(s, key, s.Between(0, s.IntN(sh.names)))
	default:
		upkeep(s, key, anyKey())
	}
	if command == nil {
		return
	}
	if s.Chance(0.1) {
		command = s.Damage(command)
	}
	s.DoAs(mark, command...)
	s.Do("OBJECT", "ENCODING", key)
}

// popFromCopy pops from a copy of the key, and then removes on each server what
// the other popped, which must leave the same members.
func popFromCopy(s *differential.Session, key, count string) {
	s.Do("COPY", key, "popped", "REPLACE")
	shoal, valkey := s.Ask(differential.Random, "SPOP", "popped", count)
	for program, popped := range map[proc.Program]wire.Reply{proc.Shoal: valkey, proc.Valkey: shoal} {
		if len(popped.Elems) > 0 {
			s.Only(program, append([]string{"SREM", "popped"}, popped.Strings()...)...)
		}
	}
	s.DoAs(differential.Unordered, "SMEMBERS", "popped")
	s.Do("EXPIRETIME", "popped")
}
