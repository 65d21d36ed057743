// Package pubsub tests messages and keyspace notifications on real servers.
package pubsub

import (
	"os"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// subscribed returns a connection that has sent a command and got its first reply.
func subscribed(t *testing.T, s *proc.Server, args ...string) *wire.Conn {
	t.Helper()
	conn := s.Connect(t)
	_, err := conn.Call(args...)
	rig.Check(t, err)
	return conn
}

func next(t *testing.T, conn *wire.Conn) string {
	t.Helper()
	reply, err := conn.Receive()
	rig.Check(t, err)
	return strings.Join(reply.Strings(), " ")
}

func expect(t *testing.T, conn *wire.Conn, pushes ...string) {
	t.Helper()
	for _, want := range pushes {
		if got := next(t, conn); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

// eventsOf returns all that is published during each of the commands.
func eventsOf(t *testing.T, program proc.Program, commands []string) (events [][]string) {
	t.Helper()
	server := proc.Run(t, proc.Options{Program: program, Args: []string{"--notify-keyspace-events", "KEAmn"}})
	server.Must(t, "SET", "sample", "1")
	spelled := map[string]string{`""`: "", "PAYLOAD": server.Must(t, "DUMP", "sample").Text}
	conn, listener := server.Connect(t), subscribed(t, server, "PSUBSCRIBE", "*")
	for _, command := range commands {
		args := strings.Fields(command)
		for i, arg := range args {
			if text, ok := spelled[arg]; ok {
				args[i] = text
			}
		}
		_, err := conn.Do(args...)
		rig.Check(t, err)
		server.Must(t, "PUBLISH", "end", "")
		var heard []string
		for push := next(t, listener); push != "pmessage * end "; push = next(t, listener) {
			heard = append(heard, strings.TrimPrefix(push, "pmessage * "))
		}
		events = append(events, heard)
	}
	return events
}

func TestEventsAreValkeys(t *testing.T) {
	script, err := os.ReadFile("testdata/events.txt")
	rig.Check(t, err)
	commands := strings.FieldsFunc(string(script), func(r rune) bool { return r == ';' || r == '\n' })
	want, got := eventsOf(t, proc.Valkey, commands), eventsOf(t, proc.Shoal, commands)
	for i, command := range commands {
		if !slices.Equal(got[i], want[i]) {
			t.Errorf("%s\n got %q\nwant %q", command, got[i], want[i])
		}
	}
}

func TestExpiredKeysAreAnnounced(t *testing.T) {
	server := proc.Run(t, proc.Options{Args: []string{"--notify-keyspace-events", "Ex", "--appendonly", "yes"}})
	listener := subscribed(t, server, "SUBSCRIBE", "__keyevent@0__:expired")
	server.Must(t, "SET", "brief", "1", "PX", "1")
	expect(t, listener, "message __keyevent@0__:expired brief")
}

func TestAWokenCommandsEventsFollowTheWriters(t *testing.T) {
	server := proc.Run(t, proc.Options{Args: []string{"--notify-keyspace-events", "KA"}})
	listener := subscribed(t, server, "SUBSCRIBE", "__keyspace@0__:q")
	rig.Check(t, server.Connect(t).Send("BLPOP", "q", "0"))
	server.AwaitInfo(t, "blocked_clients", "1")
	server.Must(t, "RPUSH", "q", "a")
	expect(t, listener, "message __keyspace@0__:q rpush", "message __keyspace@0__:q lpop", "message __keyspace@0__:q del")
}
