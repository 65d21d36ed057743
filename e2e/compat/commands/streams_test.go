package commands

import (
	"fmt"
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
)

func TestStreams(t *testing.T) {
	for name, config := range map[string]differential.Config{
		"usual":       nil,
		"few entries": {"stream-node-max-entries": "4"},
		"few bytes":   {"stream-node-max-entries": "0", "stream-node-max-bytes": "200"},
	} {
		t.Run(name, func(t *testing.T) {
			differential.RunGenerator(t, config, func(s *differential.Session) {
				d := streamDice{Dice: s.Dice}
				for range 4000 {
					command := d.command()
					if command[0] == "COPY" && s.AcrossShards() {
						continue // A copy to another slot has its nodes packed anew, and so ~ trims it elsewhere.
					} else if s.Chance(0.08) {
						command = s.Damage(command)
					}
					mark := differential.Ignoring("radix-tree-keys", "radix-tree-nodes", "idle", "inactive")
					if strings.EqualFold(command[0], "XPENDING") && len(command) > 3 || strings.Contains(strings.ToUpper(fmt.Sprint(command)), " FULL") {
						mark = differential.Random // it has times with no name
					}
					s.DoAs(mark, command...)
				}
			})
		})
	}
}

// streamDice picks IDs near a clock of its own, so that both servers store the same.
type streamDice struct {
	differential.Dice
	clock int
}

func (d *streamDice) id() string {
	millis := max(0, d.clock+2-d.IntN(1+d.IntN(60)))
	if d.Chance(0.05) {
		return d.Pick("0", "0-0", "-", "+", "$", ">", "1-", "1-2-3", "18446744073709551616", "+1-01", "(")
	}
	return d.Pick(fmt.Sprint(millis), fmt.Sprint(millis, "-0"), fmt.Sprint(millis, "-", d.IntN(3)))
}

func (d *streamDice) ids() []string {
	return d.Repeat(1, 6, func() []string { return []string{d.id()} })
}

func (d *streamDice) bound(open string) string { return d.Pick(open, open, d.id(), "("+d.id()) }

func (d *streamDice) threshold() string {
	return d.Pick("MAXLEN ", "MAXLEN = ", "MAXLEN ~ ", "MAXLEN ~ ") + d.Between(-1, 150)
}

func (d *streamDice) add(key string) []string {
	d.clock += d.IntN(2)
	command := d.Options([]string{"XADD", key}, 0.05, "NOMKSTREAM", d.threshold(), "LIMIT "+d.Between(0, 9))
	command = append(command, d.Pick(fmt.Sprint(d.clock, "-*"), fmt.Sprint(d.clock, "-*"), fmt.Sprint(d.clock), d.id()))
	return append(command, d.Repeat(1, 2, func() []string {
		return []string{d.Pick("f", "f", "f", "7", ""), d.Pick("v", d.Between(-5000, 5000), d.EdgeInteger(), d.Bytes(d.IntN(200)))}
	})...)
}

func (d *streamDice) command() []string {
	key, group, consumer := d.Key("x", 2), d.Pick("g", "g", "STREAMS"), d.Pick("a", "b", "c")
	count, entriesRead := "COUNT "+d.Between(-1, 6), "ENTRIESREAD "+d.Between(-2, 20)
	switch d.IntN(32) {
	case 0:
		return d.Options([]string{"XRANGE", key, d.bound("-"), d.bound("+")}, 0.7, count)
	case 1:
		return d.Options([]string{"XREVRANGE", key, d.bound("+"), d.bound("-")}, 0.7, count)
	case 2:
		return append([]string{"XDEL", key}, d.ids()...)
	case 3:
		trim := strings.Fields("XTRIM " + key + " " + d.Pick(d.threshold(), d.threshold(), d.threshold(), d.Pick("MINID ", "MINID ~ ")+d.id()))
		return d.Options(trim, 0.3, "LIMIT "+d.Between(-1, 9))
	case 4:
		return append(d.Options([]string{"XREAD"}, 0.6, count), "STREAMS", key, d.Key("x", 3), d.id(), d.Pick("$", "+", d.id()))
	case 5, 6, 7:
		return append(d.Options([]string{"XREADGROUP", "GROUP", group, consumer, "COUNT", d.Between(0, 9)}, 0.1, "NOACK"), "STREAMS", key, d.Pick(">", ">", ">", d.id()))
	case 8:
		return d.Options([]string{"XGROUP", d.Pick("CREATE", "CREATE", "CREATE", "SETID"), key, group, d.Pick("$", "0", d.id())}, 0.2, "MKSTREAM", entriesRead)
	case 9:
		return []string{"XGROUP", d.Pick("CREATECONSUMER", "DELCONSUMER"), key, group, consumer}
	case 10:
		return append([]string{"XACK", key, group}, d.ids()...)
	case 11:
		return d.Options(append([]string{"XCLAIM", key, group, consumer, d.Pick("0", "-1", "5000000")}, d.ids()...), 0.25,
			"FORCE", "JUSTID", "IDLE 9000000", "TIME 1000", "RETRYCOUNT "+d.Between(-1, 5), "LASTID "+d.id())
	case 12:
		return d.Options([]string{"XAUTOCLAIM", key, group, consumer, d.Pick("0", "5000000"), d.bound("-")}, 0.6, count, "JUSTID")
	case 13:
		return d.Options(append(d.Options([]string{"XPENDING", key, group}, 0.4, "IDLE 5000000"), d.bound("-"), d.bound("+"), d.Between(-1, 9)), 0.5, consumer)
	case 14, 15, 16:
		return strings.Fields(d.Pick("XINFO STREAM "+key, "XINFO STREAM "+key+" FULL "+count, "XINFO GROUPS "+key, "XINFO GROUPS "+key,
			"XINFO CONSUMERS "+key+" "+group, "XPENDING "+key+" "+group, "XLEN "+key))
	case 17:
		if d.Chance(0.3) {
			return strings.Fields(d.Pick("DEL "+key, "SET x2 text", "COPY x0 x1 REPLACE", "EXPIRE "+key+" 100000", "XGROUP DESTROY "+key+" "+group, "OBJECT ENCODING "+key))
		}
		return d.Options([]string{"XSETID", key, d.id()}, 0.3, "ENTRIESADDED "+d.Between(-1, 200), "MAXDELETEDID "+d.id())
	}
	return d.add(key)
}
