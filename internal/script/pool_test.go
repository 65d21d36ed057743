package script

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"shoal/internal/base/ensure"
	"shoal/internal/wire/resp"
)

// holding is a host whose every command calls back.
type holding struct {
	host
	called func()
}

func (h *holding) Call(_ [][]byte, reply *resp.Writer) error {
	h.called()
	reply.OK()
	return nil
}

func hold(t *testing.T, pool *Pool, megabytes string, called func()) string {
	s, err := Compile(`local held = ('x'):rep(ARGV[1] * 2^20) redis.call('ping') return #held / 2^20`)
	if err != nil {
		t.Error(err)
		return ""
	}
	var out resp.Writer
	s.Run(&holding{host{memory: pool}, called}, nil, [][]byte{[]byte(megabytes)}, &out)
	return spell(out)
}

func TestRunsTogetherHoldNoMoreThanOneMay(t *testing.T) {
	const limit = 8 << 20
	var total atomic.Int64
	pool := NewPool(func() int { return limit }, &total)
	var runs sync.WaitGroup
	for range 12 {
		runs.Go(func() {
			got := hold(t, pool, "5", func() {
				if held := total.Load(); held < 5<<20 || held > limit {
					t.Errorf("they hold %d bytes", held)
				}
			})
			if got != ":5" {
				t.Error(got)
			}
		})
	}
	if runs.Wait(); total.Load() != 0 {
		t.Errorf("%d bytes are still counted", total.Load())
	}
}

// Each run starts once the last has written, so the earlier ones wait with what they hold.
func TestARunThatFitsAloneDoesNotFailForThoseThatWait(t *testing.T) {
	const limit = 8 << 20
	s, err := Compile(`redis.call('set') local t = {}
		for i = 1, 500 do t[i] = ('x'):rep(8000) end
		redis.call('ping') return #t`)
	if err != nil {
		t.Fatal(err)
	}
	var total atomic.Int64
	pool := NewPool(func() int { return limit }, &total)
	var runs sync.WaitGroup
	for range 100 {
		wrote := make(chan struct{})
		signal := sync.OnceFunc(func() { close(wrote) })
		runs.Go(func() {
			defer signal()
			var out resp.Writer
			s.Run(&holding{host{memory: pool}, func() {
				if signal(); total.Load() > limit*3/2 {
					t.Errorf("they hold %d bytes", total.Load())
				}
			}}, nil, nil, &out)
			if got := spell(out); got != ":500" {
				t.Error(got)
			}
		})
		<-wrote
	}
	if runs.Wait(); total.Load() != 0 {
		t.Errorf("%d bytes are still counted", total.Load())
	}
}

// The run with the turn waits for the others here, as it would for a slot that one of them holds.
func TestARunThatWaitsForALockHoldsNoOtherUpForEver(t *testing.T) {
	pool := poolOf(8 << 20)
	got := hold(t, pool, "5", func() {
		for megabytes, want := range map[string]string{"0": ":0", "2": ":2", "5": "-ERR not enough memory"} {
			if got := hold(t, pool, megabytes, func() {}); !strings.HasPrefix(got, want) {
				t.Errorf("%s MiB beside 5 of 8: got %s, want %s", megabytes, got, want)
			}
		}
	})
	if got != ":5" {
		t.Error(got)
	}
}

// frozen is a host whose every rest lasts an hour.
type frozen struct{ host }

func (*frozen) Rest(time.Duration) error {
	time.Sleep(time.Hour)
	return nil
}

func TestAFreezeOfTheProcessIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s share
		s.join(new(frozen))
		asked := 0
		ensure.NoError(t, s.retry(func(stalled bool) bool {
			if asked++; stalled {
				t.Error("the run with the turn is blamed")
			}
			return asked == 3
		}))
	})
}
