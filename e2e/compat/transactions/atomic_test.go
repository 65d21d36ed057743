package transactions

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

const counterCount = 50

// counters are raised together by each transaction, so they differ only if one is torn.
type counters struct {
	keys   []string
	raised atomic.Int64
	stop   func()
}

func raiseCounters(t *testing.T, prefix string, servers ...*proc.Server) *counters {
	c, transaction := &counters{}, [][]string{{"MULTI"}}
	for i := range counterCount {
		c.keys = append(c.keys, prefix+strconv.Itoa(i))
		transaction = append(transaction, []string{"INCR", c.keys[i]})
	}
	transaction = append(transaction, []string{"EXEC"})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, s := range servers {
		conn := s.Connect(t)
		running.Go(func() {
			for ctx.Err() == nil {
				replies, err := conn.Pipeline(transaction)
				if err != nil {
					return
				}
				if replies[len(replies)-1].IsAggregate() {
					c.raised.Add(1)
				}
			}
		})
	}
	c.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(c.stop)
	c.awaitMore(t)
	return c
}

func (c *counters) awaitMore(t *testing.T) {
	t.Helper()
	want := c.raised.Load() + 20
	proc.Eventually(t, "transactions run", func() error {
		if n := c.raised.Load(); n < want {
			return fmt.Errorf("%d of %d", n, want)
		}
		return nil
	})
}

// read returns the value that all the counters must share.
func (c *counters) read(t *testing.T, conn *wire.Conn) int64 {
	t.Helper()
	reply, err := conn.Call(append([]string{"MGET"}, c.keys...)...)
	rig.Check(t, err)
	for _, value := range reply.Elems {
		if value.Text != reply.Elems[0].Text {
			t.Fatal("a transaction is torn:", reply)
		}
	}
	n, _ := reply.Elems[0].Int()
	return n
}

func TestTransactionsAreWholeOnReplicasAndInFiles(t *testing.T) {
	t.Parallel()
	master, replica := standalone(t, "--appendonly", "yes"), standalone(t)
	c := raiseCounters(t, "n", master)
	follow(t, replica, master)
	conn := replica.Connect(t)
	for start := c.read(t, conn); c.read(t, conn) < start+200; {
		continue
	}

	master.Must(t, "BGSAVE", "SCHEDULE")
	var snapshot []byte
	proc.Eventually(t, "the snapshot is written", func() (err error) {
		snapshot, err = os.ReadFile(filepath.Join(master.Dir, "dump.rdb"))
		return err
	})
	restored := proc.Prepare(t, proc.Options{Args: []string{"--appendonly", "no"}})
	rig.Check(t, os.WriteFile(filepath.Join(restored.Dir, "dump.rdb"), snapshot, 0o600))
	rig.Check(t, restored.Restart())
	if c.read(t, restored.Connect(t)) == 0 {
		t.Error("the snapshot has no counters")
	}

	master.Kill()
	c.stop()
	rig.Check(t, master.Restart())
	if got, acknowledged := c.read(t, master.Connect(t)), c.raised.Load(); got < acknowledged {
		t.Errorf("the append-only file has %d of %d transactions", got, acknowledged)
	}
}

func TestTransactionsAreWholeAcrossASlotMove(t *testing.T) {
	cluster := twoShards(t, 0)
	home, _ := cluster.MustShard(t, first)
	away, _ := cluster.MustShard(t, second)
	c := raiseCounters(t, "{"+first+"}", home.Server, away.Server)
	moveSlot(t, first, home, away)
	c.awaitMore(t)
	c.stop()
	if got, want := c.read(t, away.Connect(t)), c.raised.Load(); got != want {
		t.Errorf("the counters are at %d after %d transactions", got, want)
	}
}
