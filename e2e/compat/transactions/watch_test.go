package transactions

import (
	"errors"
	"strconv"
	"sync"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

const aborted = "*nil"

func (c session) expectExec(want string) {
	c.t.Helper()
	c.expect("MULTI", "+OK")
	c.expect("EXEC", want)
}

func TestWatchedIncrementsAreNeverLost(t *testing.T) {
	t.Parallel()
	const writers, each = 4, 100
	s := standalone(t)
	var running sync.WaitGroup
	for range writers {
		conn := s.Connect(t)
		running.Go(func() {
			for done := 0; done < each; {
				read, err := conn.Pipeline([][]string{{"WATCH", "n"}, {"GET", "n"}})
				if err != nil {
					t.Error(err)
					return
				}
				n, _ := read[1].Int()
				wrote, err := conn.Pipeline([][]string{{"MULTI"}, {"SET", "n", strconv.FormatInt(n+1, 10)}, {"EXEC"}})
				if err == nil && wrote[2].IsAggregate() {
					done++
				}
			}
		})
	}
	running.Wait()
	open(t, s).expect("INCRBY n 0", ":"+strconv.Itoa(writers*each))

	gone := open(t, s, "WATCH x y")
	s.AwaitInfo(t, "total_watched_keys", "2")
	rig.Check(t, gone.Close())
	s.AwaitInfo(t, "total_watched_keys", "0")
	s.AwaitInfo(t, "watching_clients", "0")
}

func TestWatchOnAReplica(t *testing.T) {
	t.Parallel()
	master, replica := standalone(t), standalone(t)
	c := open(t, replica, "WATCH missing")
	follow(t, replica, master)
	c.expectExec(aborted)

	c.expect("WATCH k", "+OK")
	writer := open(t, master, "SET k 1", "WAIT 1 0")
	c.expectExec(aborted)

	// A frozen master deletes nothing.
	writer.do("SET k 1 PX 5000")
	writer.do("WAIT 1 0")
	rig.Check(t, master.Freeze())
	c.expect("WATCH k", "+OK")
	c.expect("EXISTS k", ":1")
	proc.Eventually(t, "the key has expired", func() error {
		if c.do("EXISTS k").Text == "1" {
			return errors.New("it is there")
		}
		return nil
	})
	c.expectExec(aborted)
}

func TestWatchInACluster(t *testing.T) {
	c := twoShards(t, 1)
	home, replica := c.MustShard(t, first)
	away, _ := c.MustShard(t, second)

	// The watched key may be in another slot than the transaction's.
	for _, want := range []string{"*[+OK]", aborted} {
		client := open(t, home.Server, "WATCH "+alsoFirst, "MULTI", "SET "+first+" 1")
		if want == aborted {
			home.Must(t, "SET", alsoFirst, "1")
		}
		client.expect("EXEC", want)
	}

	moved, stayed := open(t, home.Server, "WATCH {b}missing"), open(t, home.Server, "WATCH "+alsoFirst)
	moveSlot(t, first, home, away)
	moveSlot(t, first, away, home)
	moved.expectExec(aborted)
	stayed.expectExec("*[]")

	stayed.expect("WATCH "+alsoFirst, "+OK")
	rig.Check(t, c.Promote(replica))
	c.MustSettle(t)
	rig.Check(t, c.Promote(home))
	stayed.expectExec(aborted)
}
