package memory

import (
	"context"
	"log/slog"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"testing"
	"time"
)

const mib = 1 << 20

func TestBudgetsAddUpToLessThanTheLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		limit := Limit{Bytes: Least + random.Int64N(mib<<random.IntN(20))}
		use := Use{MaxMemory: random.Int64N(2) * random.Int64N(2*limit.Bytes)}
		keys := random.Int64N(divide(limit, use, 0).Keys + 1)
		use.Objects = random.Int64N(keys + 1)
		use.Arena = keys - use.Objects
		use.Buffers = random.Int64N(divide(limit, use, 0).Log + 1)
		b := divide(limit, use, 0)
		if onHeap := use.Objects + use.Buffers + b.Clients + b.Scripts; onHeap > b.Heap || use.Arena+b.Heap > limit.Bytes-program/2 || b.Short {
			t.Fatalf("%+v gives %+v", use, b)
		}
	}
}

func TestMemoryIsShortWhateverFillsIt(t *testing.T) {
	limit := Limit{Bytes: 1024 * mib}
	if !divide(limit, Use{Arena: 100 * mib, Buffers: 850 * mib}, 0).Short || !divide(limit, Use{Arena: 100 * mib}, 850*mib).Short {
		t.Error("writes go on with 950 MiB of 1024 in use")
	}
}

func TestOnlyAProcessOfOurOwnHasItsHeapLimitSet(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	defer owned.Store(false)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		owned      bool
		gomemlimit string
		set        bool
	}{{false, "", false}, {true, "3GiB", false}, {true, "off", false}, {true, "", true}} {
		debug.SetMemoryLimit(math.MaxInt64)
		owned.Store(c.owned)
		t.Setenv("GOMEMLIMIT", c.gomemlimit)
		g := NewGovernor(func() Use { return Use{MaxProcess: 1024 * mib} }, func(*Budgets) {})
		g.Run(ended, slog.New(slog.DiscardHandler))
		if got := debug.SetMemoryLimit(-1); (got == g.Budgets().Heap) != c.set || !c.set && got != math.MaxInt64 {
			t.Errorf("%+v: the limit is %d", c, got)
		}
	}
}

func TestGarbageIsCollectedOnceItHasStayedUnused(t *testing.T) {
	type step struct {
		heldMB, retainedMB, allocatedMB int64
		due                             bool
	}
	for name, c := range map[string]struct {
		owned bool
		steps []step // a window apart
	}{
		"clients leave":             {false, []step{{400, 500, 500, false}, {0, 500, 500, false}, {0, 500, 500, true}, {0, 500, 500, false}}},
		"spares outlast it":         {false, []step{{400, 500, 0, false}, {0, 500, 0, false}, {0, 500, 0, true}, {0, 70, 0, false}, {0, 70, 0, false}, {0, 70, 0, false}, {0, 70, 0, false}, {0, 70, 0, true}, {0, 5, 0, false}}},
		"a load comes and goes":     {false, []step{{400, 500, 500, false}, {0, 500, 900, false}, {400, 500, 1300, false}, {0, 500, 1700, false}}},
		"little beside the heap":    {false, []step{{400, 4000, 0, false}, {0, 4000, 0, false}, {0, 4000, 0, false}}},
		"another program's garbage": {false, []step{{0, 500, 500, false}, {0, 500, 500, false}}},
		"our own, once quiet":       {true, []step{{0, 500, 500, false}, {0, 500, 900, false}, {0, 500, 900, true}}},
	} {
		collector, now := collector{owned: c.owned}, time.Now()
		for i, s := range c.steps {
			now = now.Add(window)
			if collector.due(now, heap{retained: s.retainedMB * mib, allocated: s.allocatedMB * mib}, s.heldMB*mib, false) != s.due {
				t.Errorf("%s: step %d is not %+v", name, i, s)
			}
		}
	}
}
