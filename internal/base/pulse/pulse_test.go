package pulse

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitsThatBeginApartEndTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		origin = time.Now()
		Reset()
		time.Sleep(410 * time.Millisecond)
		short := Next(Period)
		time.Sleep(37 * time.Millisecond)
		for _, wait := range []<-chan time.Time{Next(5 * Period), short} {
			if got := (<-wait).Sub(origin); got != 5*Period {
				t.Errorf("a wait ended at %v", got)
			}
		}
		if got := Until(Period); got != Period {
			t.Errorf("right on a pulse, the next is %v away", got)
		}
	})
}

func TestAwait(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ from, period, want time.Duration }{
		{from: 10 * ms, period: Period, want: 100 * ms},
		{from: 90 * ms, period: Period, want: 200 * ms},
		{from: 3 * ms, period: 20 * ms, want: 20 * ms},
		{from: 1201 * ms, period: 1250 * ms, want: 2400 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			origin = time.Now()
			Reset()
			time.Sleep(c.from)
			if err := Await(t.Context(), c.period); err != nil || time.Since(origin) != c.want {
				t.Errorf("%+v: ended at %v with %v", c, time.Since(origin), err)
			}
		})
	}
}

func TestResetMovesTheMultiples(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		origin = time.Now()
		time.Sleep(37 * time.Millisecond)
		Reset()
		time.Sleep(Period / 4)
		if got := Until(Period); got != 3*Period/4 {
			t.Errorf("the next pulse is %v away", got)
		}
	})
}
