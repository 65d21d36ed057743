package changes

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
	"shoal/internal/replication/logmark"
)

func account(tag string) string { return "{" + tag + "}account" }

// write is one entry of the ledger: a token that was appended to a key. acked is zero if no reply came.
type write struct {
	key, token  string
	sent, acked time.Time
}

// workload writes to three slots, through any of some servers, so that a change which is
// lost, repeated or out of order leaves another value.
type workload struct {
	stop   func()
	served atomic.Int64

	mu     sync.Mutex
	ledger []write
}

func startWorkload(t *testing.T, servers ...*proc.Server) *workload {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	w := &workload{stop: func() { cancel(); running.Wait() }}
	t.Cleanup(w.stop)
	for writer := range 4 {
		running.Go(func() {
			for n := 0; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				conn, err := servers[rand.N(len(servers))].Dial()
				if err != nil {
					continue
				}
				for ; err == nil && ctx.Err() == nil; n++ {
					if err = w.step(conn, fmt.Sprintf("<%d.%d>", writer, n)); err == nil {
						w.served.Add(1)
					}
					time.Sleep(time.Millisecond)
				}
				_ = conn.Close()
			}
		})
	}
	return w
}

func (w *workload) step(conn *wire.Conn, token string) error {
	i := rand.N(3)
	tag, other := rig.Tags[i], rig.Tags[(i+1+rand.N(2))%3]
	brief := fmt.Sprintf("{%s}brief%d", tag, rand.N(4))
	transfer := [][]string{{"INCRBY", account(tag), "7"}, {"INCRBY", account(other), "-7"}}
	var err error
	switch rand.N(5) {
	case 0:
		entry := write{key: "{" + tag + "}ledger", token: token, sent: time.Now()}
		if _, err = conn.Call("APPEND", entry.key, token); err == nil {
			entry.acked = time.Now()
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.ledger = append(w.ledger, entry)
	case 1:
		err = transact(conn, transfer...)
	case 2:
		err = transact(conn, append(transfer, []string{"DEL", brief}, []string{"APPEND", brief, token})...)
	case 3: // While its slot moves key by key, this takes a key to the other shard without MIGRATE.
		if _, err = conn.Call("DEL", brief); err == nil {
			_, err = conn.Call("APPEND", brief, token)
		}
	default:
		_, err = conn.Call("APPEND", brief, token)
	}
	return err
}

func transact(conn *wire.Conn, commands ...[]string) error {
	for _, command := range slices.Concat([][]string{{"MULTI"}}, commands, [][]string{{"EXEC"}}) {
		if _, err := conn.Call(command...); err != nil {
			return err
		}
	}
	return nil
}

// proceed waits for more writes.
func (w *workload) proceed(t *testing.T) {
	t.Helper()
	goal := w.served.Load() + 60
	proc.Eventually(t, "the writers get on", func() error {
		if w.served.Load() < goal {
			return errors.New("not yet")
		}
		return nil
	})
}

// auditMoments checks the data of random moments against the ledger. The workload must have stopped.
func (w *workload) auditMoments(t *testing.T, m *mirror) {
	t.Helper()
	m.stop()
	for range 20 {
		moment := m.progress.Since.Add(rand.N(m.progress.Time.Sub(m.progress.Since) + 1))
		d := m.at(t, moment)
		rig.Check(t, d.balanced())
		for _, entry := range w.ledger {
			switch count := strings.Count(d[entry.key], entry.token); {
			case count > 1, count == 0 && !entry.acked.IsZero() && entry.acked.Before(moment), count == 1 && entry.sent.After(moment.Add(logmark.Precision)):
				t.Fatalf("the data of %v has %d of %+v", moment, count, entry)
			}
		}
	}
}

// startCluster gives each node a proxy, and returns those.
func startCluster(t *testing.T, options rig.Options) (c *rig.Cluster, proxies []*proc.Server) {
	t.Helper()
	prepare := options.Prepare
	options.Prepare = func(s *proc.Server) error {
		if prepare != nil {
			rig.Check(t, prepare(s))
		}
		return s.EnableProxy()
	}
	c = rig.Run(t, options)
	for _, n := range c.Nodes {
		proxies = append(proxies, n.Proxy())
	}
	return c, proxies
}

// moveByKeys moves the slot of a tag as redis-cli does, and calls pause before the first two keys.
func moveByKeys(t *testing.T, tag string, source, target *rig.Node, pause func()) {
	t.Helper()
	slot := strconv.Itoa(rig.Slot(tag))
	insist := func(n *rig.Node, args ...string) {
		proc.Eventually(t, strings.Join(args, " "), func() error {
			_, err := n.Call(args...)
			return err
		})
	}
	insist(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source.ID)
	insist(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target.ID)
	for i := 0; ; i++ {
		keys := source.Must(t, "CLUSTER", "GETKEYSINSLOT", slot, "1").Strings()
		if len(keys) == 0 {
			break
		}
		if i < 2 {
			pause()
		}
		insist(source, "MIGRATE", target.Host, strconv.Itoa(target.Port), keys[0], "0", "10000", "REPLACE")
	}
	insist(target, "CLUSTER", "SETSLOT", slot, "NODE", target.ID)
}
