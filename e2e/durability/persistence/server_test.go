// Package persistence_test drives real processes through saves, crashes and
// moves of data to and from Redis and Valkey.
package persistence_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// prepare returns a server that takes DEBUG and saves only when asked to.
func prepare(t *testing.T, program proc.Program, args ...string) *proc.Server {
	t.Helper()
	return proc.Prepare(t, proc.Options{Program: program, Args: append([]string{"--enable-debug-command", "yes", "--save", ""}, args...)})
}

func run(t *testing.T, program proc.Program, args ...string) *proc.Server {
	t.Helper()
	s := prepare(t, program, args...)
	rig.Check(t, s.Restart())
	return s
}

// fill writes strings of every RDB encoding, some with an expiry, through plain
// commands, commands that are logged as others, and a transaction.
func fill(t *testing.T, s *proc.Server, prefix string, count int) {
	t.Helper()
	var commands [][]string
	for i := range count {
		key := prefix + strconv.Itoa(i)
		commands = append(commands, [][]string{
			{"SET", key, strconv.Itoa(i * i * -i)},
			{"SET", key, strings.Repeat(key, i%90), "EX", "100000"},
			{"INCRBYFLOAT", key, "1.5"},
			{"SETRANGE", key, strconv.Itoa(i % 9000), "\r\n\xff"},
		}[i%4])
	}
	commands = append(commands, []string{"MULTI"}, []string{"DEL", prefix + "0"}, []string{"APPEND", prefix + "1", "x"}, []string{"EXEC"})
	replies, err := s.Connect(t).Pipeline(commands)
	rig.Check(t, err)
	for _, reply := range replies {
		rig.Check(t, reply.Err())
	}
}

func digest(t *testing.T, s *proc.Server) string {
	t.Helper()
	return s.Must(t, "DEBUG", "DIGEST").Text
}

func wantDigest(t *testing.T, s *proc.Server, want string) {
	t.Helper()
	if got := digest(t, s); got != want || strings.Trim(want, "0") == "" {
		t.Fatalf("%v has the digest %s, want %s and some data", s, got, want)
	}
}

func wantError(t *testing.T, s *proc.Server, prefix string, args ...string) {
	t.Helper()
	reply, err := s.Do(args...)
	if rig.Check(t, err); reply.Err() == nil || !strings.HasPrefix(reply.Text, prefix) {
		t.Fatalf("%q: got %v, want %s", args, reply, prefix)
	}
}

func shutDown(t *testing.T, s *proc.Server, options ...string) {
	t.Helper()
	if reply, err := s.Do(append([]string{"SHUTDOWN"}, options...)...); err == nil {
		t.Fatalf("SHUTDOWN answered %v", reply)
	}
	rig.Check(t, s.Wait())
}

// refusesToStart starts s and expects it to fail with all of the texts in its log.
func refusesToStart(t *testing.T, s *proc.Server, texts ...string) {
	t.Helper()
	if rig.Check(t, s.Launch()); s.Wait() == nil {
		t.Fatal("the server ended without an error")
	}
	for _, text := range texts {
		if !strings.Contains(s.Log(), text) {
			t.Errorf("the log lacks %q", text)
		}
	}
}

func check(t *testing.T, tool, path string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), proc.Tool(t, tool), path).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", tool, err, out)
	}
}

func copyFiles(t *testing.T, from, to *proc.Server) {
	t.Helper()
	rig.Check(t, os.CopyFS(to.Dir, os.DirFS(from.Dir)))
}

func lastIncrement(t *testing.T, s *proc.Server) (path string, content []byte) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.Dir, "appendonlydir", "*.incr.aof"))
	rig.Check(t, err)
	path = paths[len(paths)-1]
	content, err = os.ReadFile(path)
	rig.Check(t, err)
	return path, content
}

func port(s *proc.Server) string { return strconv.Itoa(s.Port) }
