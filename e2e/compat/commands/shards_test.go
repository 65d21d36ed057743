package commands

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// onSeveralKeys has forms of every command that can take several keys. A word in lower case that
// starts with % stands for a key, mostly of that type, and any other with % for a value.
// Choices are joined by |, and _ is a blank within one.
var onSeveralKeys = []string{
	"DEL|UNLINK|EXISTS|TOUCH|MGET %any %any %any", "RENAME|RENAMENX %any %any", "COPY %any %any |REPLACE |DB_1",
	"MSET|MSETNX %string %M %string %M", "MSETEX 2 %string %M %string %M |NX|XX |KEEPTTL|PXAT_4000000000000|EX_0", "LCS %string %string",
	"BITOP AND|OR|XOR %any %string %string", "PFCOUNT %hll %hll", "PFMERGE %hll %hll %hll",

	"LMOVE %list %list LEFT|RIGHT LEFT|RIGHT|UP", "RPOPLPUSH %list %list", "LMPOP 3 %list %list %list LEFT|RIGHT |COUNT_2|COUNT_0",
	"BLMOVE %list %list LEFT|RIGHT LEFT|RIGHT %T", "BRPOPLPUSH %list %list %T", "BLPOP|BRPOP %list %list %list %T",
	"BLMPOP %T 2 %list %list LEFT|RIGHT |COUNT_3",
	"SORT %list |BY_string* |GET_string*|GET_fixed |ALPHA STORE %any", "SORT_RO %list BY_nosort GET_string* GET_fixed",

	"SMOVE %set %set %M", "SINTER|SUNION|SDIFF %set %set |%set", "SINTERSTORE|SUNIONSTORE|SDIFFSTORE %any %set %set",
	"SINTERCARD 2 %set %set |LIMIT_2|LIMIT_-1",

	"ZMPOP 2 %zset %zset MIN|MAX |COUNT_2", "BZMPOP %T 2 %zset %zset MIN|MAX |COUNT_2", "BZPOPMIN|BZPOPMAX %zset %zset %T",
	"ZUNION|ZINTER 3 %zset %zset %zset|%set |WEIGHTS_0.1_3_-7 |AGGREGATE_MAX WITHSCORES", "ZDIFF 2 %zset %zset|%set WITHSCORES",
	"ZUNIONSTORE|ZINTERSTORE|ZDIFFSTORE %any 2 %zset %zset|%set", "ZINTERCARD 2 %zset %set|%zset |LIMIT_2",
	"ZRANGESTORE %any %zset 1_3|-2_-1_REV|(0_9_BYSCORE_LIMIT_1_4|0_x", "ZRANGESTORE %any %names [1_(3|+_-_REV BYLEX |LIMIT_1_2",

	"GEOSEARCHSTORE %any %geo FROMMEMBER_%M|FROMLONLAT_10_50 BYRADIUS_9_km|BYBOX_40_30_km |DESC |COUNT_3|COUNT_3_ANY|WITHDIST",
	"GEORADIUS %geo 10.1 50.1 8 km |COUNT_4 STORE %any", "GEORADIUSBYMEMBER %geo %M 8 km|parsecs STORE %any |DESC_COUNT_2",

	"XREAD |COUNT_1 |BLOCK_1 STREAMS %stream %stream 0|$|+|x 0|1|$|+",
	"XREADGROUP GROUP g c |COUNT_1 |BLOCK_1 |NOACK STREAMS %stream %stream >|>|0|$ >|>|0",

	"WATCH %any %any", "EVAL|EVAL_RO return{redis.call('type',KEYS[1]),redis.call('type',KEYS[2])} 2 %any %any",
	"EVALSHA|EVALSHA_RO %S 2 %any %any", "FCALL|FCALL_RO count 2 %any %any",
}

// notAcrossShards has the commands on several keys that only a node's own port takes.
var notAcrossShards = []string{"MIGRATE", "RESTORE-PIECE"}

var keyTypes = []string{"string", "list", "set", "zset", "names", "geo", "stream", "hll"}

func TestEveryCommandOnSeveralKeys(t *testing.T) {
	differential.RunAcrossShards(t, differential.Config{"notify-keyspace-events": "KAnm"}, func(s *differential.Session) {
		g := severalKeys{Session: s, succeeded: map[string]bool{}}
		events := s.HearEvents()
		s.Do("FUNCTION", "LOAD", "#!lua name=keys\nredis.register_function{function_name='count', flags={'no-writes'}, "+
			"callback=function(keys) return redis.call('exists', unpack(keys)) end}")
		loaded, _ := s.Ask(differential.Exact, "SCRIPT", "LOAD", "return redis.call('exists', unpack(KEYS))")
		g.sha = loaded.Text
		for range 4 {
			for _, form := range onSeveralKeys {
				if g.try(form, false); strings.HasPrefix(form, "XREAD") {
					events.Compare("keymiss") // Which streams a read that fails has looked for is left open.
				} else {
					events.Compare()
				}
			}
			s.CompareData()
		}
		for _, name := range takingSeveralKeys(s.Only(proc.Shoal, "COMMAND")) {
			for _, form := range onSeveralKeys {
				for tries := 0; !g.succeeded[name] && tries < 100 && slices.Contains(choices(form, 0), name); tries++ {
					g.try(name+form[strings.IndexByte(form, ' '):], true)
				}
			}
			if !g.succeeded[name] && !slices.Contains(notAcrossShards, name) {
				s.Failf([]string{name}, "it has not run on keys of several shards: give it a form in onSeveralKeys")
			}
		}
	})
}

// takingSeveralKeys reads the reply to COMMAND.
func takingSeveralKeys(commands wire.Reply) (names []string) {
	const name, keySpecs, subcommands = 0, 8, 9
	for _, info := range commands.Elems {
		specs := slices.DeleteFunc(info.Elems[keySpecs].Elems, func(spec wire.Reply) bool {
			return slices.Contains(spec.Field("flags").Strings(), "not_key")
		})
		if len(specs) > 1 || len(specs) == 1 && specs[0].Field("find_keys").Field("spec").Field("lastkey").Text != "0" {
			names = append(names, strings.ToUpper(info.Elems[name].Text))
		}
		names = append(names, takingSeveralKeys(info.Elems[subcommands])...)
	}
	return names
}

func choices(form string, word int) []string { return strings.Split(strings.Fields(form)[word], "|") }

type severalKeys struct {
	*differential.Session
	sha string
	// succeeded has the commands that have run, alone and without an error, on keys of several shards.
	succeeded map[string]bool
}

// try gives new values to some keys, and runs a form on them: alone, in a transaction or in a script.
func (g *severalKeys) try(form string, alone bool) {
	name, shards := g.Pick(choices(form, 0)...), map[int]bool{}
	command := []string{name}
	for i := 1; i < len(strings.Fields(form)); i++ {
		for word := range strings.FieldsFuncSeq(g.Pick(choices(form, i)...), func(r rune) bool { return r == '_' }) {
			switch kind, varies := strings.CutPrefix(word, "%"); {
			case word == "%M":
				word = g.Between(0, 5)
			case word == "%T":
				word = g.Pick("0.001", "0.001", "0.001", "-1")
			case word == "%S":
				word = g.sha
			case varies:
				word = g.fill(kind)
				shards[g.ShardOf(word)] = true
			}
			command = append(command, word)
		}
	}
	mark := differential.Exact
	if slices.Contains([]string{"SINTER", "SUNION", "SDIFF"}, name) {
		mark = differential.Unordered
	}
	blocksOrRuns := slices.Contains(command, "BLOCK") || name == "WATCH" || strings.HasPrefix(name, "EVAL") || strings.HasPrefix(name, "FCALL")
	switch how := g.IntN(4); {
	case !alone && how == 0:
		g.Do("MULTI")
		g.Do("INCR", "before")
		g.DoAs(mark, command...)
		g.Do("INCR", "after")
		g.Do("EXEC")
	case !alone && how == 1 && !blocksOrRuns:
		g.DoAs(mark, append([]string{"EVAL", "redis.call('incr', 'before') return redis.pcall(unpack(ARGV))", "0"}, command...)...)
	default:
		if reply, _ := g.Ask(mark, command...); reply.Err() == nil && (len(shards) > 1 || slices.Contains(command, "string*")) {
			g.succeeded[name] = true
		}
	}
	g.Do("UNWATCH")
}

// fill returns a key that is missing, of the wrong type, small, or so large that only a part of it crosses shards.
func (g *severalKeys) fill(kind string) (key string) {
	if kind == "any" {
		kind = g.Pick(keyTypes...)
	}
	key = g.Key(kind, 6)
	if g.Do("DEL", key); g.Chance(0.2) {
		return key
	} else if g.Chance(0.1) {
		kind = g.Pick("string", "list", "stream")
	}
	command := map[string]string{"list": "RPUSH", "set": "SADD", "zset": "ZADD", "names": "ZADD", "geo": "GEOADD", "hll": "PFADD"}[kind] + " " + key
	size := []int{1, 4, 400}[g.IntN(3)]
	for _, n := range g.Perm(size + 2)[:size] {
		command += map[string]string{
			"zset": fmt.Sprint(" ", g.Between(-3, 9), ".1"), "names": " 0", "geo": fmt.Sprint(" ", 10+g.NormFloat64()/2, " ", 50+g.NormFloat64()/2),
		}[kind] + fmt.Sprint(" ", n)
	}
	switch kind {
	case "string":
		g.Do("SET", key, g.Between(0, 99999))
	case "stream":
		g.Do("XADD", key, "1", "f", "v")
		g.Do("XGROUP", "CREATE", key, g.Pick("g", "g", "g", "other"), g.Pick("0", "$"))
		g.Do("XADD", key, "2", "f", "w")
	default:
		g.Do(strings.Fields(command)...)
	}
	if g.Chance(0.3) {
		g.Do("PEXPIREAT", key, g.Between(4e12, 5e12))
	}
	return key
}

func TestTheWholeKeyspaceFromAScript(t *testing.T) {
	const scan = `local cursor, keys = '0', {}
		repeat
			local page = redis.call('scan', cursor, unpack(ARGV))
			cursor = page[1]
			for _, key in ipairs(page[2]) do keys[#keys+1] = key end
		until cursor == '0'
		return keys`
	differential.RunAcrossShards(t, nil, func(s *differential.Session) {
		s.Do("EVAL", "return {redis.call('randomkey'), redis.call('scan', 0)}", "0")
		for range 60 {
			s.Do("MSET", s.Key("k", 1000), "", s.Key("{crowded}", 1000), "")
			s.Do("SADD", s.Key("set", 20), "m")
		}
		for _, options := range []string{"", "COUNT 7", "COUNT 1000 MATCH k*", "TYPE set", "COUNT 0"} {
			s.DoAs(differential.Unordered, append([]string{"EVAL", scan, "0"}, strings.Fields(options)...)...)
		}
		drawn := map[int]bool{}
		for i := 0; i < 1000 && len(drawn) < 3; i++ {
			drawn[s.ShardOf(s.Only(proc.Shoal, "RANDOMKEY").Text)] = true
		}
		if len(drawn) < 3 {
			s.Failf([]string{"RANDOMKEY"}, "it draws only from the shards %v", slices.Collect(maps.Keys(drawn)))
		}
	})
}
