package persistence_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestKillLosesNoAcknowledgedWrite(t *testing.T) {
	for _, policy := range []string{"always", "everysec", "no"} {
		t.Run(policy, func(t *testing.T) {
			// So small a limit keeps rewrites going, for the kills to land in.
			s := run(t, proc.Shoal, "--appendfsync", policy, "--auto-aof-rewrite-min-size", "1", "--auto-aof-rewrite-percentage", "1")
			fill(t, s, "ballast:", 2000)
			var acknowledged [4]atomic.Int64
			for range 3 {
				var writers sync.WaitGroup
				for i := range acknowledged {
					conn := s.Connect(t)
					writers.Go(func() {
						for {
							reply, err := conn.Call("INCR", "counter:"+strconv.Itoa(i))
							if err != nil {
								return
							}
							n, _ := reply.Int()
							acknowledged[i].Store(n)
						}
					})
				}
				proc.Eventually(t, "a second rewrite starts", func() error {
					if n, _ := strconv.Atoi(s.Must(t, "INFO", "persistence").Info()["aof_rewrites"]); n < 2 || acknowledged[0].Load() == 0 {
						return fmt.Errorf("%d so far", n)
					}
					return nil
				})
				s.Kill()
				writers.Wait()
				rig.Check(t, s.Restart())
				for i := range acknowledged {
					got, _ := s.Must(t, "GET", "counter:"+strconv.Itoa(i)).Int()
					if want := acknowledged[i].Swap(got); got != want && got != want+1 {
						t.Fatalf("a counter is %d after %d was acknowledged", got, want)
					}
				}
			}
		})
	}
}

func TestTornEndIsDroppedAndDamageRefused(t *testing.T) {
	s := run(t, proc.Shoal)
	fill(t, s, "key:", 100)
	want := digest(t, s)
	s.Kill()
	path, sound := lastIncrement(t, s)
	for i, tail := range []string{"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$5\r\nva", "*1\r\n$5\r\nMULTI\r\n*2\r\n$3\r\nDEL\r\n$5\r\nkey:1\r\n", strings.Repeat("\x00", 4096)} {
		rig.Check(t, os.WriteFile(path, append(bytes.Clone(sound), tail...), 0o600))
		rig.Check(t, s.Restart())
		wantDigest(t, s, want)
		if strings.Count(s.Log(), "dropped the end") != i+1 || !strings.Contains(s.Log(), "bytes="+strconv.Itoa(len(tail))) {
			t.Errorf("the log does not say that %d bytes were dropped", len(tail))
		}
		s.Kill()
	}

	damaged, at := bytes.Clone(sound), bytes.Index(sound, []byte("*1\r\n$5\r\nMULTI"))
	damaged[at] = '?'
	rig.Check(t, os.WriteFile(path, damaged, 0o600))
	refusesToStart(t, s, filepath.Base(path), "at offset "+strconv.Itoa(at))
	if _, after := lastIncrement(t, s); !bytes.Equal(after, damaged) {
		t.Error("the damaged file was changed")
	}
}

func TestDamagedSnapshotIsRefusedAndNotSavedOver(t *testing.T) {
	s := run(t, proc.Shoal, "--appendonly", "no", "--save", "1 1")
	fill(t, s, "key:", 100)
	rig.Check(t, s.Terminate())
	path := filepath.Join(s.Dir, "dump.rdb")
	file, err := os.ReadFile(path)
	rig.Check(t, err)
	file = file[:len(file)/2]
	rig.Check(t, os.WriteFile(path, file, 0o600))
	refusesToStart(t, s, "dump.rdb", "at offset")
	if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, file) {
		t.Errorf("the damaged file was changed: %v", err)
	}
}

func TestSecondServerIsKeptOut(t *testing.T) {
	first, second := run(t, proc.Shoal), prepare(t, proc.Shoal)
	second.Dir = first.Dir
	refusesToStart(t, second, "another server is using")
	first.Must(t, "SET", "key", "1")
}
