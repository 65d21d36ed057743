package activity

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance*want {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}

func TestHistogramIsWithinAnEighth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		d := time.Duration(random.Int64N(1 << random.IntN(40)))
		var h Histogram
		h.Record(d, 99)
		h.Record(math.MaxInt64, 1)
		if got := h.Percentile(99); got < d || got > d+d/8 || h.AtMost(d) != 99 || h.AtMost(d-d/7-1) != 0 && d > 0 || h.Count() != 100 {
			t.Fatalf("%d reads as %d", d, got)
		}
	}
}

func TestSamplingHasAFixedCostAndStandsForAllCalls(t *testing.T) {
	for _, perSecond := range []int{100, 300, 50_000, 3_000_000} {
		m := New().NewMeter()
		var samples, weight int64
		var now time.Duration
		const seconds = 16 // The sum of the weights then has a standard deviation of 0.65%.
		for range seconds * perSecond {
			now += time.Second / time.Duration(perSecond)
			if m.Wake(now); !m.Skip() {
				samples, weight = samples+1, weight+m.Sample(now)
			}
		}
		near(t, "the sum of the weights", float64(weight), float64(seconds*perSecond), 0.05)
		near(t, "the number of samples", float64(samples), seconds*min(float64(perSecond), 500), 0.1)
		if m.Wake(now + time.Second); m.Skip() || m.Sample(now+time.Second) != 1 {
			t.Errorf("a call after a lull at %d a second does not stand for itself", perSecond)
		}
	}
}

func TestMetersAddUp(t *testing.T) {
	a := New()
	a.Name("set")
	a.Name("get")
	var counting sync.WaitGroup
	for range 8 {
		counting.Go(func() {
			m := a.NewMeter()
			for i := range 1600 {
				m.Called(1)
				m.Timed(1, time.Microsecond, 2)
				m.Flush(time.Duration(i) * time.Millisecond)
			}
			m.Rejected(0)
			m.Flush(0)
			a.Commands()
		})
	}
	counting.Wait()
	all := a.Commands()
	if get, set := &all[0], &all[1]; get.Name != "get" || get.Calls != 12800 || get.Time != 25600*time.Microsecond || get.Latency.Count() != 25600 || set.Rejected != 8 {
		t.Errorf("got %+v", all)
	}
	if during, after := a.rateAt(1600*time.Millisecond), a.rateAt(4*time.Second); during != 8000 || after != 0 {
		t.Errorf("the rates are %d and %d", during, after)
	}
}

func TestErrorCodesAreBounded(t *testing.T) {
	a := New()
	m := a.NewMeter()
	for i := range 26 * 26 {
		m.Error(fmt.Sprintf("%c%c made up", 'A'+i/26, 'A'+i%26))
	}
	for _, text := range []string{"MOVED 1 host", "user:42 is missing", "", strings.Repeat("A", 100)} {
		m.Error(text)
	}
	m.Flush(0)
	var sum int64
	counts := a.Errors()
	for _, n := range counts {
		sum += n
	}
	if len(counts) > maxErrorCodes || sum != 26*26+4 || counts["MOVED"] != 1 || counts["user:42"] != 0 {
		t.Errorf("got %v", counts)
	}
}

func TestHotKeysStandOutOfAMillion(t *testing.T) {
	var hot HotKeys
	random, now := rand.New(rand.NewPCG(3, 4)), time.Now()
	const samplesPerSecond, weight = 500, 2000
	for range 29 * samplesPerSecond {
		now = now.Add(time.Second / samplesPerSecond)
		access := Access{Key: []byte(strconv.Itoa(random.IntN(1e6))), Bytes: 10, Weight: weight}
		if draw := random.Float64(); draw < 0.1 {
			access.Key, access.Write = []byte("tenth"), true
		} else if draw < 0.11 {
			access.Key = []byte("hundredth")
		}
		hot.Record(access, now)
	}
	top := hot.Top(10, now)
	if len(top) != 2 || top[0].Key != "tenth" || top[1].Key != "hundredth" || top[1].WritesPerSecond != 0 {
		t.Fatalf("got %+v", top)
	}
	near(t, "the share", top[0].Share, 0.1, 0.1)
	near(t, "the writes", top[0].WritesPerSecond, 100_000, 0.1)
	near(t, "the traffic", top[0].BytesPerSecond, 1e6, 0.1)
	near(t, "the lesser rate", top[1].PerSecond, 10_000, 0.3)
	if later := hot.Top(10, now.Add(2*hotPeriod)); len(later) != 0 {
		t.Errorf("%+v are still hot", later)
	}
}

func TestSlowLogKeepsLittle(t *testing.T) {
	args := make([][]byte, 40)
	args[1] = make([]byte, 200)
	var log CommandLog
	for range 5 {
		log.Add(LoggedCommand{Args: Abridge(args)}, 3)
	}
	all := log.Latest(-1)
	if kept := all[0].Args; len(all) != 3 || all[0].ID != 4 || len(kept) != 32 ||
		kept[31] != "... (9 more arguments)" || kept[1][128:] != "... (72 more bytes)" {
		t.Errorf("got %+v", all)
	}
}

func TestSpikesKeepTheWorstOfEachSecond(t *testing.T) {
	var s Spikes
	for i := range 400 {
		s.add(SlowEvent, Spike{int64(i / 2), time.Duration(400 - i)})
	}
	if h := s.All()[0]; len(h.Recent) != maxSpikes || h.Recent[maxSpikes-1] != (Spike{199, 2}) || h.Longest != 400 || h.Count != 400 {
		t.Errorf("got %+v", h)
	}
}
