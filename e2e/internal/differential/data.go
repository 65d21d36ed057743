package differential

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// data is all that a server holds, by key. Outside database 0, the name of a key starts with
// that of its database, as in "db1 key".
type data map[string]entry

type entry struct{ kind, expiry, content, fieldExpiries wire.Reply }

// readers says how to read each type whole. The key goes where the blank is.
var readers = map[string]struct {
	command []string
	mark    Mark
}{
	"string": {[]string{"GET", ""}, Exact},
	"list":   {[]string{"LRANGE", "", "0", "-1"}, Exact},
	"set":    {[]string{"SMEMBERS", ""}, Unordered},
	"hash":   {[]string{"HGETALL", ""}, Pairs},
	"zset":   {[]string{"ZRANGE", "", "0", "-1", "WITHSCORES"}, Exact},
	"stream": {
		[]string{"XINFO", "STREAM", "", "FULL", "COUNT", "0"},
		Ignoring("radix-tree-keys", "radix-tree-nodes", "seen-time", "active-time"),
	},
}

// CompareData checks that both servers hold the same keys, values and expiry times.
func (s *Session) CompareData() {
	s.flush()
	s.compareData("shoal", s.readShoal(), "valkey", s.read(s.valkey), Millis)
}

func (s *Session) compareData(nameA string, a data, nameB string, b data, expiry Mark) {
	all := maps.Clone(a)
	maps.Copy(all, b)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		x, y := a.get(key), b.get(key)
		check := func(what string, mark Mark, x, y wire.Reply, skew time.Duration) bool {
			same := mark.same(x, y, skew)
			if !same {
				s.fail(step{args: []string{what, key}}, contrast(nameA, mark.sorted(x), nameB, mark.sorted(y)))
			}
			return same
		}
		if check("@type-of", Exact, x.kind, y.kind, 0) {
			check("@value-of", readers[x.kind.Text].mark, x.content, y.content, 0)
			check("@expiry-of", expiry, x.expiry, y.expiry, s.skew)
			check("@field-expiries-of", expiry, x.fieldExpiries, y.fieldExpiries, s.skew)
		}
	}
}

func (d data) get(key string) entry {
	if e, found := d[key]; found {
		return e
	}
	return entry{kind: wire.Reply{Kind: wire.Status, Text: "none"}}
}

func (s *Session) read(server *proc.Server) data {
	d, err := readData(server)
	if err != nil {
		s.t.Fatalf("read the data of %s: %v", server, err)
	}
	return d
}

func readData(server *proc.Server) (data, error) {
	conn, err := server.Dial()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	all, err := readDatabase(conn) // first, since it waits for a commit across shards and INFO does not
	if err != nil {
		return nil, err
	}
	keyspace, err := conn.Call("INFO", "keyspace")
	for name := range keyspace.Info() {
		if err != nil || name == "db0" {
			continue
		}
		var d data
		if _, err = conn.Call("SELECT", strings.TrimPrefix(name, "db")); err == nil {
			d, err = readDatabase(conn)
		}
		for key, e := range d {
			all[name+" "+key] = e
		}
	}
	return all, err
}

func readDatabase(conn *wire.Conn) (data, error) {
	listing, err := conn.Call("KEYS", "*")
	if err != nil {
		return nil, err
	}
	keys := listing.Strings()
	var commands [][]string
	for _, key := range keys {
		commands = append(commands, []string{"TYPE", key})
	}
	kinds, err := conn.Pipeline(commands)
	if err != nil {
		return nil, err
	}
	commands = nil
	for i, key := range keys {
		command := slices.Clone(readers[kinds[i].Text].command)
		if command == nil {
			return nil, fmt.Errorf("KEYS lists %q, whose type is %s", key, kinds[i])
		}
		command[slices.Index(command, "")] = key
		commands = append(commands, []string{"PEXPIRETIME", key}, command)
	}
	replies, err := conn.Pipeline(commands)
	if err != nil {
		return nil, err
	}
	d := data{}
	for i, key := range keys {
		e := entry{kind: kinds[i], expiry: replies[2*i], content: replies[2*i+1]}
		if kinds[i].Text == "hash" {
			if e.fieldExpiries, err = readFieldExpiries(conn, key, e.content); err != nil {
				return nil, err
			}
		}
		d[key] = e
		if kinds[i].Text == "stream" {
			hideDeliveryTimes(d[key].content)
		}
	}
	return d, nil
}

// readFieldExpiries returns when the fields of a hash expire, in the order of their names.
func readFieldExpiries(conn *wire.Conn, key string, pairs wire.Reply) (wire.Reply, error) {
	var fields []string
	for pair := range slices.Chunk(pairs.Strings(), 2) {
		fields = append(fields, pair[0])
	}
	slices.Sort(fields)
	return conn.Call(append([]string{"HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(fields))}, fields...)...)
}

// hideDeliveryTimes blanks the clock readings in XINFO STREAM FULL that have no
// field name: the last but one element of each pending entry.
func hideDeliveryTimes(info wire.Reply) {
	for _, group := range info.Field("groups").Elems {
		for _, owner := range append([]wire.Reply{group}, group.Field("consumers").Elems...) {
			for _, pending := range owner.Field("pending").Elems {
				if at := len(pending.Elems) - 2; at >= 0 {
					pending.Elems[at].Text = ""
				}
			}
		}
	}
}
