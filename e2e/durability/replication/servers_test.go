// Package replication_test runs standalone masters and replicas, of Shoal and of its peers.
package replication_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"shoal/e2e/internal/proc"
)

// start runs a server that keeps nothing on disk, unless args say otherwise.
func start(t *testing.T, program proc.Program, args ...string) *proc.Server {
	t.Helper()
	defaults := []string{"--save", "", "--appendonly", "no"}
	if program != proc.Shoal {
		defaults = append(defaults, "--repl-diskless-sync-delay", "0")
	}
	return proc.Run(t, proc.Options{Program: program, Args: append(defaults, args...)})
}

// follow makes replica follow master, and waits until both say that it does.
func follow(t *testing.T, replica, master *proc.Server) {
	t.Helper()
	replica.Must(t, "REPLICAOF", master.Host, strconv.Itoa(master.Port))
	replica.AwaitInfo(t, "master_link_status", "up")
	proc.Eventually(t, "the master lists the replica", func() error {
		if text := master.Must(t, "INFO", "replication").Text; !strings.Contains(text, fmt.Sprintf("port=%d,state=online", replica.Port)) {
			return fmt.Errorf("it says %q", text)
		}
		return nil
	})
}

func info(t *testing.T, server *proc.Server, field string) string {
	t.Helper()
	return server.Must(t, "INFO").Info()[field]
}

// expect checks the start of a reply, as wire renders it.
func expect(t *testing.T, server *proc.Server, want string, command ...string) {
	t.Helper()
	if got, err := server.Do(command...); err != nil || !strings.HasPrefix(got.String(), want) {
		t.Fatalf("%v: got %v (%v), want %s", command, got, err, want)
	}
}

func pipeline(t *testing.T, server *proc.Server, commands [][]string) []string {
	t.Helper()
	conn := server.Connect(t)
	defer conn.Close()
	replies, err := conn.Pipeline(commands)
	if err != nil {
		t.Fatal(err)
	}
	texts := make([]string, len(replies))
	for i, reply := range replies {
		if reply.Err() != nil {
			t.Fatalf("%.60v: %v", commands[i], reply)
		}
		texts[i] = reply.Text
	}
	return texts
}

// write makes n keys, with the commands whose effect depends on when they run.
func write(t *testing.T, server *proc.Server, prefix string, n int) {
	t.Helper()
	var commands [][]string
	for i := range n {
		key := prefix + strconv.Itoa(i)
		commands = append(commands, [][][]string{
			{{"SET", key, strings.Repeat("v\r\n", i%500)}},
			{{"SET", key, "1", "EX", "1000"}, {"INCRBYFLOAT", key, "0.1"}},
			{{"MULTI"}, {"INCR", key}, {"INCR", "counter"}, {"EXPIRE", key, "500"}, {"EXEC"}},
			{{"MSET", key, "a", "gone", "b"}, {"APPEND", key, "c"}, {"GETDEL", "gone"}},
			{{"SETEX", "old", "900", "x"}, {"RENAME", "old", key}, {"GETEX", key, "PX", "700000"}},
		}[i%5]...)
	}
	pipeline(t, server, commands)
}

func contents(t *testing.T, server *proc.Server) map[string][2]string {
	t.Helper()
	keys := server.Must(t, "KEYS", "*").Strings()
	var commands [][]string
	for _, key := range keys {
		commands = append(commands, []string{"GET", key}, []string{"PEXPIRETIME", key})
	}
	texts := pipeline(t, server, commands)
	data := map[string][2]string{}
	for i, key := range keys {
		data[key] = [2]string(texts[2*i:])
	}
	return data
}

// awaitCopy waits until replica is where master is, then compares their data.
func awaitCopy(t *testing.T, master, replica *proc.Server) {
	t.Helper()
	proc.Eventually(t, "the replica catches up", func() error {
		m, r := master.Must(t, "INFO", "replication").Info(), replica.Must(t, "INFO", "replication").Info()
		if r["master_link_status"] != "up" || r["master_replid"] != m["master_replid"] || r["master_repl_offset"] != m["master_repl_offset"] {
			return fmt.Errorf("the master has %v and the replica %v", m, r)
		}
		return nil
	})
	want, got := contents(t, master), contents(t, replica)
	if len(got) != len(want) {
		t.Errorf("the replica has %d keys, want %d", len(got), len(want))
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if got[key] != want[key] {
			t.Fatalf("the replica has %s = %.60q, want %.60q", key, got[key], want[key])
		}
	}
}

// keepWriting overwrites keys and counts, as fast as it can, until stop is called.
func keepWriting(t *testing.T, server *proc.Server, valueSize int) (stop func()) {
	conn := server.Connect(t)
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		value := strings.Repeat("w", valueSize)
		for i := 0; ctx.Err() == nil; {
			var commands [][]string
			for end := i + 100; i < end; i++ {
				commands = append(commands, []string{"SET", "hot" + strconv.Itoa(i%2000), value + strconv.Itoa(i)}, []string{"INCR", "writes"})
			}
			if _, err := conn.Pipeline(commands); err != nil {
				t.Error(err)
				return
			}
		}
	})
	stop = func() { cancel(); writer.Wait() }
	t.Cleanup(stop)
	return stop
}
