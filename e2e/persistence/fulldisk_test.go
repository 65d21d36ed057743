package persistence_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestFullDisk(t *testing.T) {
	// The small disk exists only in the server's own mount namespace.
	s := prepare(t, proc.Shoal)
	s.Wrapper = []string{"unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=8m tmpfs "$0" && cd "$0" && exec "$@"`, s.Dir}
	if out, err := exec.CommandContext(t.Context(), s.Wrapper[0], append(s.Wrapper[1:], "true")...).CombinedOutput(); err != nil {
		proc.Missing(t, fmt.Sprintf("cannot mount a small disk: %v: %s", err, out))
	}
	rig.Check(t, s.Restart())
	ballast := filepath.Join("/proc", strconv.Itoa(s.PID()), "root", s.Dir, "ballast")
	rig.Check(t, os.WriteFile(ballast, make([]byte, 5<<20), 0o600))

	conn, written := s.Connect(t), 0
	for ; written < 1000; written++ {
		reply, err := conn.Do("SET", strconv.Itoa(written), strings.Repeat("x", 10000))
		if rig.Check(t, err); reply.Err() != nil {
			break
		}
	}
	wantError(t, s, "MISCONF", "SET", "key", "1")
	s.AwaitInfo(t, "aof_last_write_status", "err")
	if reply := s.Must(t, "STRLEN", strconv.Itoa(written-1)); reply.Text != "10000" {
		t.Errorf("the last write reads as %v", reply)
	}

	rig.Check(t, os.Remove(ballast))
	proc.Eventually(t, "writes resume", func() error {
		_, err := s.Call("SET", "key", "1")
		return err
	})
	want := digest(t, s)
	s.Must(t, "DEBUG", "LOADAOF")
	wantDigest(t, s, want)
}
