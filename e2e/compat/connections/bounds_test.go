package connections_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

func refused(t *testing.T, conn *wire.Conn, want string, args ...string) {
	t.Helper()
	if reply, err := conn.Do(args...); err != nil || !strings.Contains(reply.Text, want) {
		t.Errorf("%.100s: got %.100s (%v), want %q", strings.Join(args, " "), reply.String(), err, want)
	}
}

func TestASmallRequestCannotBuildAHugeReply(t *testing.T) {
	server := proc.Run(t, proc.Options{Args: []string{"--maxmemory-clients", "8mb", "--appendonly", "no"}})
	large, conn := strings.Repeat("x", 1<<20), server.Connect(t)
	for _, args := range [][]string{{"SET", "s", large}, {"HSET", "h", "f", large}, {"XADD", "x", "1", "f", large}, {"RPUSH", "l", large}} {
		server.Must(t, args...)
	}
	many := func(words ...string) []string { return slices.Repeat(words, 100) }
	for _, args := range [][]string{
		slices.Concat([]string{"MGET"}, many("s")),
		slices.Concat([]string{"HMGET", "h"}, many("f")),
		slices.Concat([]string{"XREAD", "STREAMS"}, many("x"), many("0")),
		slices.Concat([]string{"SORT", "l", "ALPHA"}, many("GET", "#")),
		slices.Concat([]string{"SORT", "l", "ALPHA", "STORE", "copy"}, many("GET", "#")),
		slices.Concat([]string{"COMMAND", "INFO"}, slices.Repeat(many("cluster"), 100)),
		{"HRANDFIELD", "h", "-100", "WITHVALUES"},
	} {
		refused(t, conn, "too large", args...)
	}

	for _, line := range slices.Concat([]string{"MULTI"}, many("GET s"), []string{"SET last 1"}) {
		call(t, conn, line)
	}
	if _, err := conn.Do("EXEC"); err == nil {
		t.Error("the transaction was answered")
	}
	if got := server.Must(t, "GET", "last").Text; got != "1" {
		t.Error("the transaction did not run to its end")
	}
	if stats := server.Must(t, "INFO", "stats").Text; !strings.Contains(stats, "evicted_clients:0") {
		t.Error("a reply was built whole before it was found too large")
	}
}

func TestAScriptCannotPublishWithoutEnd(t *testing.T) {
	server := proc.Run(t, proc.Options{Args: []string{"--notify-keyspace-events", "Km", "--appendonly", "no"}})
	conn, large := server.Connect(t), strings.Repeat("x", 1<<20)
	refused(t, conn, "TRYAGAIN", "EVAL", "for i = 1, 100 do redis.call('publish', 'c', ARGV[1]) end", "0", large)
	call(t, server.Connect(t), "SUBSCRIBE other")
	server.Must(t, "EVAL", "for i = 1, 100 do redis.call('get', KEYS[1]) end", "1", large)
	if stats := server.Must(t, "INFO", "stats").Text; !strings.Contains(stats, "pubsub_dropped_messages:36") {
		t.Errorf("the events past the first 64 MiB were not dropped:\n%s", stats)
	}
}

func TestWhatAClientLeavesInTheServerIsBounded(t *testing.T) {
	server := proc.Run(t, proc.Options{Args: []string{"--client-query-buffer-limit", "2mb"}})
	names := func(batch int) (names []string) {
		for i := range 20 {
			names = append(names, strconv.Itoa(20*batch+i)+strings.Repeat("x", 1000))
		}
		return names
	}
	// fill returns how a command that is repeated with new names ends.
	fill := func(command string, repliesEach int) error {
		conn := server.Connect(t)
		for batch := range 200 {
			_, err := conn.Call(append([]string{command}, names(batch)...)...)
			for i := 1; i < repliesEach && err == nil; i++ {
				_, err = conn.Receive()
			}
			if err != nil {
				return conn.Close()
			}
		}
		return wire.ServerError(command + " was never stopped")
	}
	for _, limit := range []string{"0", "1mb"} {
		server.Must(t, "CONFIG", "SET", "maxmemory-clients", limit)
		for command, repliesEach := range map[string]int{"WATCH": 1, "SUBSCRIBE": 20} {
			if err := fill(command, repliesEach); err != nil {
				t.Error(err)
			}
		}
	}
	if stats := server.Must(t, "INFO", "stats").Text; !strings.Contains(stats, "evicted_clients:2") {
		t.Errorf("watches and subscriptions do not count under maxmemory-clients:\n%s", stats)
	}
}

func TestTheBodyOfAnHTTPRequestIsNotRun(t *testing.T) {
	server := proc.Run(t, proc.Options{})
	for _, start := range [][]string{{"POST", "/", "HTTP/1.1"}, {"Host:", "localhost"}} {
		conn := server.Connect(t)
		refused(t, conn, "HTTP", start...)
		if reply, err := conn.Do("SET", "k", "1"); err == nil {
			t.Errorf("after %q, a command got %s", start, reply)
		}
	}
}

func TestAPauseParksNoGuest(t *testing.T) {
	server := proc.Run(t, proc.Options{})
	admin := server.Connect(t)
	call(t, admin, "CONFIG SET requirepass secret")
	call(t, admin, "CLIENT PAUSE 1000000 ALL")
	refused(t, server.Connect(t), "NOAUTH", "HELLO", "3")
	call(t, admin, "CLIENT UNPAUSE")
}
