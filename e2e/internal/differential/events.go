package differential

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// Events hears the keyspace notifications of Valkey, and of each of Shoal's nodes.
type Events struct {
	session *Session
	shoal   []*wire.Conn
	valkey  *wire.Conn
	// ends has a key on each node. The events so far have come once that of its deletion has.
	ends []string
}

// HearEvents starts to listen. The run's settings must turn on the events of the classes K, g and $.
func (s *Session) HearEvents() *Events {
	subscribe := func(server *proc.Server) *wire.Conn {
		conn := server.Connect(s.t)
		_, err := conn.Call("PSUBSCRIBE", "__keyspace@*")
		s.check(err)
		return conn
	}
	e := &Events{session: s, valkey: subscribe(s.valkey)}
	for n := 0; len(e.ends) < len(s.nodes); n++ {
		if key := "end" + strconv.Itoa(n); s.ShardOf(key) == len(e.ends) {
			e.shoal, e.ends = append(e.shoal, subscribe(s.nodes[len(e.ends)])), append(e.ends, key)
		}
	}
	return e
}

// Compare checks that each key has had the same events in the same order, on the node that has it.
// How often a command looks for a missing key does not count, nor does an ignored event.
func (e *Events) Compare(ignored ...string) {
	s, set := e.session, []string{"MSET"}
	for _, key := range e.ends {
		set = append(set, key, "")
	}
	s.Do("DBSIZE") // which waits until every shard has applied what is committed
	s.Do(set...)
	s.Ask(Exact, append([]string{"DEL"}, e.ends...)...)
	ours, theirs := map[string][]string{}, e.hear(e.valkey, e.ends[len(e.ends)-1])
	for i, conn := range e.shoal {
		for channel, events := range e.hear(conn, e.ends[i]) {
			if _, key, _ := strings.Cut(channel, ":"); s.ShardOf(key) != i {
				s.Failf([]string{"@events-of", key}, "shard %d, which lacks the key, raised %q", i, events)
			}
			ours[channel] = events
		}
	}
	all := maps.Clone(ours)
	maps.Copy(all, theirs)
	counted := func(events []string) []string {
		events = slices.DeleteFunc(slices.Clone(events), func(event string) bool { return slices.Contains(ignored, event) })
		return slices.CompactFunc(events, func(a, b string) bool { return a == "keymiss" && b == "keymiss" })
	}
	for channel := range all {
		if _, key, _ := strings.Cut(channel, ":"); !slices.Equal(counted(ours[channel]), counted(theirs[channel])) {
			s.Failf([]string{"@events-of", key}, "shoal:  %q\n  valkey: %q", ours[channel], theirs[channel])
		}
	}
}

// hear returns the events by their channels, up to the deletion of a key.
func (e *Events) hear(conn *wire.Conn, end string) map[string][]string {
	for heard := map[string][]string{}; ; {
		message, err := conn.Receive()
		e.session.check(err)
		channel, event := message.Elems[2].Text, message.Elems[3].Text
		if heard[channel] = append(heard[channel], event); strings.HasSuffix(channel, ":"+end) && event == "del" {
			return heard
		}
	}
}
