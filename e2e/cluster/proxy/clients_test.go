package proxy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// report is what a writer knows of the numbers that it appended to a list.
type report struct {
	Sent   int
	Failed map[int]string
}

// writers append 0, 1, 2 and so on to lists of each shard, through stock clients
// that repeat none themselves. A write that is lost, repeated or reordered shows in its list.
type writers struct {
	t     *testing.T
	proxy *proc.Server
	lists []string
	// stops end the writers, and add their reports.
	stops   []func()
	reports map[string]*report
}

func startWriters(t *testing.T, proxy *proc.Server, name string) *writers {
	w := &writers{t: t, proxy: proxy, reports: map[string]*report{}}
	w.startGoRedis(name)
	w.startRedisPy(name)
	t.Cleanup(w.stop)
	w.progress()
	return w
}

func (w *writers) addLists(name string) (lists []string) {
	for _, tag := range rig.Tags {
		lists = append(lists, "{"+tag+"}"+name)
	}
	w.lists = append(w.lists, lists...)
	return lists
}

func (w *writers) startGoRedis(name string) {
	client, ctx := redis.NewClient(&redis.Options{Addr: w.proxy.Addr(), MaxRetries: -1, ReadTimeout: proc.Patience}), w.t.Context()
	var stopping atomic.Bool
	var running sync.WaitGroup
	for kind, batch := range map[string]func() redis.Pipeliner{"single": nil, "pipeline": client.Pipeline, "transaction": client.TxPipeline} {
		for _, list := range w.addLists(name + ":go-redis:" + kind) {
			r := &report{Failed: map[int]string{}}
			w.reports[list] = r
			running.Go(func() {
				for ; !stopping.Load(); time.Sleep(time.Millisecond) {
					var writes []*redis.IntCmd
					if batch == nil {
						writes = append(writes, client.RPush(ctx, list, r.Sent))
					} else {
						pipe := batch()
						for i := range 5 {
							writes = append(writes, pipe.RPush(ctx, list, r.Sent+i))
						}
						_, _ = pipe.Exec(ctx) // each command has its own error
					}
					for _, write := range writes {
						if write.Err() != nil {
							r.Failed[r.Sent] = write.Err().Error()
						}
						r.Sent++
					}
					if n, err := client.LLen(ctx, list).Result(); ctx.Err() == nil && (err != nil || int(n) < r.Sent-len(r.Failed)) {
						w.t.Errorf("after %d writes to %s, a read gave %d, %v", r.Sent-len(r.Failed), list, n, err)
						return
					}
				}
			})
		}
	}
	w.stops = append(w.stops, func() {
		stopping.Store(true)
		running.Wait()
		_ = client.Close()
	})
}

var python = sync.OnceValue(func() string {
	// Debian's python3-redis is for the system's Python, which may not be first on PATH.
	for _, path := range []string{"/usr/bin/python3", "python3"} {
		if exec.Command(path, "-c", "import redis").Run() == nil {
			return path
		}
	}
	return ""
})

func (w *writers) startRedisPy(name string) {
	if python() == "" {
		w.t.Run("redis-py", func(t *testing.T) { proc.Missing(t, "python3-redis is not installed") })
		return
	}
	var out bytes.Buffer
	cmd := exec.Command(python(), append([]string{"testdata/redis_py.py", w.proxy.Host, strconv.Itoa(w.proxy.Port)}, w.addLists(name+":redis-py")...)...)
	cmd.Stdout, cmd.Stderr = &out, os.Stderr
	stdin, err := cmd.StdinPipe()
	rig.Check(w.t, err)
	child, err := proc.Spawn(cmd)
	rig.Check(w.t, err)
	w.stops = append(w.stops, func() {
		_ = stdin.Close()
		rig.Check(w.t, child.Wait())
		rig.Check(w.t, json.Unmarshal(out.Bytes(), &w.reports))
	})
}

// progress waits until each list has grown.
func (w *writers) progress() {
	w.t.Helper()
	s := connect(w.t, w.proxy)
	for _, list := range w.lists {
		before, _ := s.do("LLEN " + list).Int()
		proc.Eventually(w.t, "writes to "+list, func() error {
			if n, _ := s.do("LLEN " + list).Int(); n < before+3 {
				return fmt.Errorf("it has %d elements", n)
			}
			return nil
		})
	}
}

func (w *writers) stop() {
	stops := w.stops
	w.stops = nil
	for _, stop := range stops {
		stop()
	}
}

// closed matches what the clients say when the proxy has hung up.
var closed = regexp.MustCompile(`EOF|(?i)connection (closed|reset)`)

// audit stops the writers. Each acknowledged write must be there once and in its
// order, and a failed one at most once, and only if its connection was closed.
func (w *writers) audit(mayBeUnknown bool) {
	w.t.Helper()
	w.progress()
	w.stop()
	for _, list := range w.lists {
		r, got := w.reports[list], w.proxy.Must(w.t, "LRANGE", list, "0", "-1").Strings()
		var want []string
		for n := range r.Sent {
			failure, failed := r.Failed[n]
			unknown := mayBeUnknown && closed.MatchString(failure)
			if failed && !unknown {
				w.t.Errorf("write %d to %s failed: %s", n, list, failure)
			}
			if number := strconv.Itoa(n); !failed || unknown && slices.Contains(got, number) {
				want = append(want, number)
			}
		}
		if !slices.Equal(got, want) {
			w.t.Errorf("%s has %d elements, want %d; the failures were %v", list, len(got), len(want), r.Failed)
		}
	}
}
