// Package contents describes what a Shoal, Redis or Valkey holds, in a form that
// is the same on all three. It imports proc, rig and wire.
package contents

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// Of describes each key of some servers, which must allow DEBUG, by its value and
// its expiry times. A key outside database 0 is named as in "db3 key".
func Of(t testing.TB, servers ...*proc.Server) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, s := range servers {
		for name := range s.Must(t, "INFO", "keyspace").Info() {
			conn, prefix := s.Connect(t), ""
			if name != "db0" {
				ask(t, conn, []string{"SELECT", strings.TrimPrefix(name, "db")})
				prefix = name + " "
			}
			for key, description := range describe(t, conn) {
				all[prefix+key] += description
			}
		}
	}
	return all
}

func ask(t testing.TB, conn *wire.Conn, commands ...[]string) []wire.Reply {
	t.Helper()
	replies, err := conn.Pipeline(commands)
	rig.Check(t, err)
	for _, reply := range replies {
		rig.Check(t, reply.Err())
	}
	return replies
}

// askIfThere is ask about a key that may have gone since it was listed, as on a standby that is catching up.
func askIfThere(t testing.TB, conn *wire.Conn, command ...string) wire.Reply {
	t.Helper()
	reply, err := conn.Do(command...)
	if rig.Check(t, err); !strings.Contains(strings.ToLower(reply.Text), "no such key") {
		rig.Check(t, reply.Err())
	}
	return reply
}

func describe(t testing.TB, conn *wire.Conn) map[string]string {
	t.Helper()
	keys := ask(t, conn, []string{"KEYS", "*"})[0].Strings()
	// One command takes all digests, since each DEBUG locks every slot.
	questions := [][]string{append([]string{"DEBUG", "DIGEST-VALUE"}, keys...)}
	for _, key := range keys {
		questions = append(questions, []string{"TYPE", key}, []string{"PEXPIRETIME", key})
	}
	replies, all := ask(t, conn, questions...), map[string]string{}
	for i, key := range keys {
		value := replies[0].Elems[i].Text
		switch replies[1+2*i].Text {
		case "hash": // A digest does not tell when a field expires.
			value = describeHash(t, conn, key)
		case "stream":
			for _, group := range askIfThere(t, conn, "XINFO", "GROUPS", key).Elems {
				value += askIfThere(t, conn, "XPENDING", key, group.Field("name").Text).String()
			}
		}
		all[key] = value + " " + replies[2+2*i].Text
	}
	return all
}

func describeHash(t testing.TB, conn *wire.Conn, key string) string {
	t.Helper()
	fields := ask(t, conn, []string{"HKEYS", key})[0].Strings()
	if slices.Sort(fields); len(fields) == 0 {
		return "gone"
	}
	replies := ask(t, conn, append([]string{"HMGET", key}, fields...), append([]string{"HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(fields))}, fields...))
	var text strings.Builder
	for i, field := range fields {
		fmt.Fprintf(&text, "%q=%q@%s\n", field, replies[0].Elems[i].Text, replies[1].Elems[i].Text)
	}
	return text.String()
}
