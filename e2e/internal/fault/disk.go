package fault

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"shoal/e2e/internal/proc"
)

// The faults of a running server's disk. Each returns what undoes it, which may be
// called more than once, and after the server has been killed. Those that delay
// attach strace, one at a time; a killed server ends only once that is undone.

const forever = time.Hour

// HangWrites makes writes to the append-only file's increments hang.
func HangWrites(s *proc.Server) (undo func() error, err error) {
	return delay(s, "write", forever, increments(s))
}

// HangSyncs makes their fsyncs hang.
func HangSyncs(s *proc.Server) (undo func() error, err error) {
	return delay(s, "fsync", forever, increments(s))
}

// SlowWrites makes each write to them take so much longer.
func SlowWrites(s *proc.Server, by time.Duration) (undo func() error, err error) {
	return delay(s, "write", by, increments(s))
}

// HangDisk makes every write and fsync hang: those of the increments, the snapshot,
// the cluster-config-file, and a logfile named "log".
func HangDisk(s *proc.Server) (undo func() error, err error) {
	return delay(s, "write,pwrite64,fsync,fdatasync,fallocate", forever, append(increments(s), ".", "appendonlydir", "temp-dump.rdb", "nodes.conf", "log"))
}

// HangClusterFile makes the writes to the cluster-config-file hang.
func HangClusterFile(s *proc.Server) (undo func() error, err error) {
	return delay(s, "pwrite64", forever, []string{"nodes.conf"})
}

// HangTier makes the reads of values on disk hang.
func HangTier(s *proc.Server) (undo func() error, err error) {
	return delay(s, "io_submit,pread64", forever, nil)
}

// increments names those that the server has, and the next few.
func increments(s *proc.Server) (names []string) {
	const format, ahead = "appendonlydir/appendonly.aof.%d.incr.aof", 8
	entries, _ := os.ReadDir(filepath.Join(seenBy(s), "appendonlydir")) // It may have none yet.
	last := 0
	for _, entry := range entries {
		var sequence int
		if _, err := fmt.Sscanf("appendonlydir/"+entry.Name(), format, &sequence); err == nil {
			names, last = append(names, fmt.Sprintf(format, sequence)), max(last, sequence)
		}
	}
	for i := range ahead {
		names = append(names, fmt.Sprintf(format, last+1+i))
	}
	return names
}

// seenBy returns the server's directory, in whichever mount namespace it runs.
func seenBy(s *proc.Server) string {
	return filepath.Join("/proc", strconv.Itoa(s.PID()), "root", s.Dir)
}

func delay(s *proc.Server, calls string, by time.Duration, names []string) (undo func() error, err error) {
	if !s.Running() {
		return nil, fmt.Errorf("%s is not running", s)
	}
	args := []string{"-f", "-qq", "-o", os.DevNull, "-p", strconv.Itoa(s.PID()), "-e", "trace=" + calls, "-e", fmt.Sprintf("inject=%s:delay_enter=%d", calls, by.Microseconds())}
	for _, name := range names {
		args = append(args, "-P", filepath.Join(s.Dir, name))
	}
	var complaint strings.Builder
	cmd := exec.Command("strace", args...)
	cmd.Stderr = &complaint
	tracer, err := proc.Spawn(cmd)
	if err != nil {
		return nil, err
	}
	pid := s.PID()
	err = proc.Poll(proc.Patience, func() error {
		if !tracer.Running() {
			return nil
		}
		return traces(tracer.PID(), pid)
	})
	if err != nil || !tracer.Running() {
		tracer.Kill()
		return nil, errors.Join(err, fmt.Errorf("strace cannot attach to %s: %s", s, &complaint))
	}
	// The kernel lets the calls go on once their tracer is gone.
	return func() error { tracer.Kill(); return nil }, nil
}

// traces returns nil once every thread of a process has the tracer.
func traces(tracer, pid int) error {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	for _, path := range threads {
		if status, err := os.ReadFile(path); err == nil && !strings.Contains(string(status), fmt.Sprintf("TracerPid:\t%d\n", tracer)) {
			return fmt.Errorf("%s shows no tracer yet", path)
		}
	}
	return err
}

// maxSmallDisk is the most that FillDisk fills.
const maxSmallDisk = 256 << 20

// SmallDisk gives a server, from its next start, a directory of so many megabytes.
// That exists only in the process's own mount namespace, and ends with it.
func SmallDisk(s *proc.Server, megabytes int) error {
	wrapper := []string{"unshare", "--map-root-user", "--mount", "sh", "-c", fmt.Sprintf(`mount -t tmpfs -o size=%dm tmpfs "$0" && cd "$0" && exec "$@"`, megabytes), s.Dir}
	if out, err := exec.Command(wrapper[0], append(wrapper[1:], "true")...).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot mount a small disk: %w: %s", err, out)
	}
	s.Wrapper = append(s.Wrapper, wrapper...)
	return nil
}

// FillDisk takes all the room in a server's directory, which must be a small file
// system of its own.
func FillDisk(s *proc.Server) (undo func() error, err error) {
	var dir, parent syscall.Stat_t
	var room syscall.Statfs_t
	if err := errors.Join(syscall.Stat(seenBy(s), &dir), syscall.Stat(filepath.Dir(seenBy(s)), &parent), syscall.Statfs(seenBy(s), &room)); err != nil {
		return nil, err
	}
	if dir.Dev == parent.Dev || room.Blocks*uint64(room.Bsize) > maxSmallDisk {
		return nil, fmt.Errorf("%s is not a small disk of its own", s.Dir)
	}
	// A file without a name gives its room back when it is closed.
	ballast, err := os.CreateTemp(seenBy(s), "ballast")
	if err != nil {
		return nil, err
	}
	undo = func() error {
		if err := ballast.Close(); !errors.Is(err, os.ErrClosed) {
			return err
		}
		return nil
	}
	for err = os.Remove(ballast.Name()); err == nil; {
		_, err = ballast.Write(make([]byte, 1<<20))
	}
	if !errors.Is(err, syscall.ENOSPC) {
		return nil, errors.Join(err, undo())
	}
	return undo, nil
}
