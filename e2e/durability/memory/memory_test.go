// Package memory_test holds real processes to their memory limits. A cgroup is a mock of
// its files, in a mount namespace of the server's own.
package memory_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

const (
	mib = 1 << 20
	// limit is that of most servers here.
	limit = 160 * mib
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// mockCgroup returns a wrapper under which a server finds itself in a cgroup of that
// version, and the file that holds the cgroup's limit.
func mockCgroup(t *testing.T, version int) (wrapper []string, limitFile string) {
	t.Helper()
	dir := t.TempDir()
	member, mount, name := "0::/", "cgroup2 cgroup2 rw", "memory.max"
	if version == 1 {
		member, mount, name = "4:memory:/", "cgroup cgroup rw,memory", "memory.limit_in_bytes"
	}
	limitFile = filepath.Join(dir, name)
	write(t, limitFile, fmt.Sprintln(limit))
	write(t, filepath.Join(dir, "cgroup"), member+"\n")
	write(t, filepath.Join(dir, "mountinfo"), "30 20 0:30 / "+dir+" rw - "+mount+"\n")
	wrapper = []string{
		proc.Tool(t, "unshare"), "--map-root-user", "--mount", "sh", "-c",
		`mount --bind "$0/cgroup" /proc/$$/cgroup && mount --bind "$0/mountinfo" /proc/$$/mountinfo && exec "$@"`, dir,
	}
	if out, err := exec.CommandContext(t.Context(), wrapper[0], append(wrapper[1:], "true")...).CombinedOutput(); err != nil {
		proc.Missing(t, fmt.Sprintf("cannot make a mount namespace: %v: %s", err, out))
	}
	return wrapper, limitFile
}

func runLimited(t *testing.T, args ...string) *proc.Server {
	t.Helper()
	return proc.Run(t, proc.Options{Args: append([]string{"--maxmemory-process", strconv.Itoa(limit)}, args...)})
}

func info(t *testing.T, server *proc.Server, field string) int {
	t.Helper()
	n, err := strconv.Atoi(server.Must(t, "INFO").Info()[field])
	if err != nil {
		t.Fatalf("%s: %v", field, err)
	}
	return n
}

// status returns a size from /proc: VmRSS, or VmHWM for its peak.
func status(t *testing.T, server *proc.Server, field string) int {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
	if err != nil {
		proc.Missing(t, err.Error())
	}
	_, rest, _ := strings.Cut(string(text), field+":")
	var kilobytes int
	if _, err := fmt.Sscan(rest, &kilobytes); err != nil {
		t.Fatal(err)
	}
	return kilobytes << 10
}

func peakedBelow(t *testing.T, server *proc.Server, most int) {
	t.Helper()
	peak := status(t, server, "VmHWM")
	if t.Logf("the peak was %d MiB of %d", peak/mib, most/mib); peak > most {
		t.Fail()
	}
}

func givesBack(t *testing.T, server *proc.Server, most int) {
	t.Helper()
	proc.Eventually(t, "memory to be given back", func() error {
		if now := status(t, server, "VmRSS"); now > most {
			return fmt.Errorf("%d MiB are resident, want %d", now/mib, most/mib)
		}
		return nil
	})
}

// fill stores values of 10 kB until one is refused, and returns how many it stored, and the refusal.
func fill(t *testing.T, server *proc.Server, most int) (stored int, refusal string) {
	t.Helper()
	conn, value := server.Connect(t), strings.Repeat("x", 10_000)
	for stored < most {
		batch := make([][]string, 100)
		for i := range batch {
			batch[i] = []string{"SET", "key:" + strconv.Itoa(stored+i), value}
		}
		replies, err := conn.Pipeline(batch)
		if err != nil {
			t.Fatal(err)
		}
		for _, reply := range replies {
			if reply.Err() != nil {
				return stored, reply.Text
			}
			stored++
		}
	}
	return stored, ""
}

func refused(t *testing.T, conn *wire.Conn, want string, args ...string) {
	t.Helper()
	if reply, err := conn.Do(args...); err != nil || !strings.Contains(reply.Text, want) {
		t.Errorf("%.100s: got %.200s (%v), want %q", strings.Join(args, " "), reply.String(), err, want)
	}
}
