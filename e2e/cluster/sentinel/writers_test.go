package sentinel_test

import (
	"bufio"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/nodejs"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

var (
	//go:embed testdata/ioredis.js
	ioredisSource string
	//go:embed testdata/redis_py.py
	redisPySource string
)

// writer is a library's Sentinel client that appends 0, 1, 2... to a list.
type writer struct {
	list  string
	mu    sync.Mutex
	acked []string
}

func (w *writer) ack(n string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acked = append(w.acked, n)
}

func (w *writer) acknowledged() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.acked)
}

func goRedis(t *testing.T, sentinels []string) *writer {
	t.Helper()
	w := &writer{list: "go-redis"}
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: name, SentinelAddrs: sentinels, ReadTimeout: 500 * time.Millisecond})
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = client.Close()
		running.Wait()
	})
	running.Go(func() {
		for n := 0; t.Context().Err() == nil; n++ {
			if client.RPush(context.Background(), w.list, n).Err() == nil {
				w.ack(strconv.Itoa(n))
			}
			time.Sleep(5 * time.Millisecond)
		}
	})
	return w
}

func ioredis(t *testing.T, sentinels []string) *writer {
	t.Helper()
	if err := nodejs.Installed("ioredis"); err != nil {
		proc.Missing(t, err.Error())
	}
	return spawnWriter(t, "ioredis", exec.Command("node", append([]string{"-e", ioredisSource, name}, sentinels...)...))
}

func redisPy(t *testing.T, sentinels []string) *writer {
	t.Helper()
	// Debian's python3-redis is for the system's Python, which may not be first on PATH.
	for _, python := range []string{"/usr/bin/python3", "python3"} {
		if exec.Command(python, "-c", "import redis").Run() == nil {
			return spawnWriter(t, "redis-py", exec.Command(python, append([]string{"-c", redisPySource, name}, sentinels...)...))
		}
	}
	proc.Missing(t, "python3-redis is not installed")
	return nil
}

func spawnWriter(t *testing.T, list string, cmd *exec.Cmd) *writer {
	t.Helper()
	output, printed, err := os.Pipe()
	rig.Check(t, err)
	cmd.Stdout, cmd.Stderr = printed, os.Stderr
	child, err := proc.Spawn(cmd)
	_ = printed.Close() // the child has its own copy
	rig.Check(t, err)
	w := &writer{list: list}
	var reading sync.WaitGroup
	reading.Go(func() {
		defer output.Close()
		for lines := bufio.NewScanner(output); lines.Scan(); {
			w.ack(lines.Text())
		}
	})
	t.Cleanup(func() {
		child.Kill()
		reading.Wait()
	})
	return w
}

// check waits until the writer is being served, and finds all its acknowledged writes on the master.
func (w *writer) check(t *testing.T, master *proc.Server) {
	t.Helper()
	goal := len(w.acknowledged()) + 10
	proc.Eventually(t, w.list+" is served", func() error {
		if missing := goal - len(w.acknowledged()); missing > 0 {
			return fmt.Errorf("%d writes are to come", missing)
		}
		return nil
	})
	acked, stored := w.acknowledged(), master.Must(t, "LRANGE", w.list, "0", "-1").Strings()
	slices.Sort(stored)
	for _, n := range acked {
		if _, found := slices.BinarySearch(stored, n); !found {
			t.Fatalf("write %s of %s was acknowledged, and is lost", n, w.list)
		}
	}
}
