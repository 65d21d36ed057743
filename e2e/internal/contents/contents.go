// Package contents describes what a Shoal, Redis or Valkey holds, in a form that
// is the same on all three. It imports proc, rig and wire.
package contents

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// Of is Read that ends the test on an error.
func Of(t testing.TB, servers ...*proc.Server) map[string]string {
	t.Helper()
	all, err := Read(servers...)
	rig.Check(t, err)
	return all
}

// Read describes each key of some servers, which must allow DEBUG, by its value and
// its expiry times. A key outside database 0 is named as in "db3 key". It may fail
// if a key or a server's role changes meanwhile.
func Read(servers ...*proc.Server) (map[string]string, error) {
	all := map[string]string{}
	for _, s := range servers {
		if err := addServer(all, s); err != nil {
			return nil, fmt.Errorf("reading %s: %w", s, err)
		}
	}
	return all, nil
}

func addServer(all map[string]string, s *proc.Server) error {
	conn, err := s.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	keyspace, err := conn.Call("INFO", "keyspace")
	if err != nil {
		return err
	}
	selected := "db0"
	for name := range keyspace.Info() {
		if name != selected {
			if _, err := conn.Call("SELECT", strings.TrimPrefix(name, "db")); err != nil {
				return err
			}
			selected = name
		}
		if err := addDatabase(all, strings.TrimPrefix(name+" ", "db0 "), conn); err != nil {
			return err
		}
	}
	return nil
}

func ask(conn *wire.Conn, commands ...[]string) ([]wire.Reply, error) {
	replies, err := conn.Pipeline(commands)
	for _, reply := range replies {
		err = cmp.Or(err, reply.Err())
	}
	return replies, err
}

func addDatabase(all map[string]string, prefix string, conn *wire.Conn) error {
	listing, err := conn.Call("KEYS", "*")
	if err != nil {
		return err
	}
	keys := listing.Strings()
	// One command takes all digests, since each DEBUG locks every slot.
	questions := [][]string{append([]string{"DEBUG", "DIGEST-VALUE"}, keys...)}
	for _, key := range keys {
		questions = append(questions, []string{"TYPE", key}, []string{"PEXPIRETIME", key})
	}
	replies, err := ask(conn, questions...)
	for i := 0; err == nil && i < len(keys); i++ {
		value := replies[0].Elems[i].Text
		switch replies[1+2*i].Text {
		case "hash": // A digest does not tell when a field expires.
			value, err = describeHash(conn, keys[i])
		case "stream":
			value, err = addPending(value, conn, keys[i])
		}
		all[prefix+keys[i]] += value + " " + replies[2+2*i].Text
	}
	return err
}

func addPending(value string, conn *wire.Conn, key string) (string, error) {
	groups, err := conn.Call("XINFO", "GROUPS", key)
	for i := 0; err == nil && i < len(groups.Elems); i++ {
		var pending wire.Reply
		pending, err = conn.Call("XPENDING", key, groups.Elems[i].Field("name").Text)
		value += pending.String()
	}
	return value, err
}

func describeHash(conn *wire.Conn, key string) (string, error) {
	listing, err := conn.Call("HKEYS", key)
	fields := listing.Strings()
	if slices.Sort(fields); len(fields) == 0 {
		return "gone", err
	}
	replies, err := ask(conn, append([]string{"HMGET", key}, fields...), append([]string{"HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(fields))}, fields...))
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for i, field := range fields {
		fmt.Fprintf(&text, "%q=%q@%s\n", field, replies[0].Elems[i].Text, replies[1].Elems[i].Text)
	}
	return text.String(), nil
}
